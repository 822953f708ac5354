#include "report/views/selection.h"

#include "report/views/suggest.h"

static bool is_equal(const char *name, const char *wanted)
{
	return strcmp(name, wanted) == 0;
}

static bool contains(const char *name, const char *wanted)
{
	return strstr(name, wanted) != NULL;
}

/* "cycles" stands for "cycles:u" too. */
static bool is_event(const char *name, const char *wanted)
{
	return g_str_has_prefix(name, wanted) && strchr(":/", name[strlen(wanted)]);
}

static const struct {
	const char *option, *noun;
	bool (*matches)(const char *name, const char *wanted);
} NAME_FILTERS[NAME_FILTER_COUNT] = {
    [BY_COMM] = {"--comms", "command", is_equal},
    [BY_PID] = {"--pid", "process", is_equal},
    [BY_TID] = {"--tid", "thread", is_equal},
    [BY_DSO] = {"--dsos", "object", is_equal},
    [BY_SYMBOL] = {"--symbols", "function", function_name_matches},
    [BY_SYMBOL_PART] = {"--symbol-filter", "function", contains},
    [BY_EVENT] = {"--event", "event", is_event},
};

void filters_done(Filters *filters)
{
	for (size_t i = 0; i < NAME_FILTER_COUNT; i++)
		g_clear_pointer(&filters->names[i], g_ptr_array_unref);
	vector_done(&filters->cpus);
	vector_done(&filters->times);
}

void selection_done(Selection *selection)
{
	vector_done(&selection->events);
	vector_done(&selection->threads);
	vector_done(&selection->modules);
	vector_done(&selection->functions);
	vector_done(&selection->locations);
	vector_done(&selection->stacks);
}

static bool passes(const Selection *selection, NameFilter filter, const char *name)
{
	const GPtrArray *wanted = selection->filters->names[filter];
	for (guint i = 0; wanted && name && i < wanted->len; i++) {
		if (NAME_FILTERS[filter].matches(name, wanted->pdata[i]))
			return true;
	}
	return !wanted;
}

static bool id_passes(const Selection *selection, NameFilter filter, int32_t id)
{
	char text[16];
	g_snprintf(text, sizeof text, "%d", id);
	return passes(selection, filter, text);
}

bool selection_check(const Selection *selection, GError **error)
{
	const Recording *recording = selection->profile->recording;
	const Filters *filters = selection->filters;
	bool has_cpu = false, has_time = false;
	for (size_t i = 0; i < recording_event_count(recording); i++) {
		has_cpu |= recording_event(recording, i)->has_cpu;
		has_time |= recording_event(recording, i)->has_time;
	}
	if (filters->cpus.count && !has_cpu)
		return fail(error, DBG_ERROR_FAILED,
		            "--cpu needs samples that name their CPU: record with --sample-cpu");
	if (filters->times.count && !has_time)
		return fail(error, DBG_ERROR_FAILED, "--time needs samples with times: record with -T");
	if (filters->time_in_percent && !recording_info(recording)->last_sample_time)
		return fail(error, DBG_ERROR_FAILED,
		            "this recording does not say how long it is: give --time in seconds, or "
		            "record with --timestamp-boundary");
	return true;
}

static bool in_ranges(const Intervals *ranges, uint64_t value)
{
	for (size_t i = 0; i < ranges->count; i++) {
		if (value >= ranges->items[i].first && value <= ranges->items[i].last)
			return true;
	}
	return !ranges->count;
}

/* Which of the recording's TIME_PARTS a moment falls in. */
static uint64_t time_part(const RecordingInfo *info, uint64_t time)
{
	if (time <= info->first_sample_time)
		return 0;
	if (time >= info->last_sample_time)
		return TIME_PARTS - 1;
	return (unsigned __int128)(time - info->first_sample_time) * TIME_PARTS /
	       (info->last_sample_time - info->first_sample_time);
}

bool selection_admits(Selection *selection, const ProfileSample *sample)
{
	const Recording *recording = selection->profile->recording;
	const Filters *filters = selection->filters;
	uint32_t *event = number_list_slot(&selection->events, sample->event);
	if (*event == PROFILE_NONE)
		*event = passes(selection, BY_EVENT, recording_event(recording, sample->event)->name);
	uint64_t time = sample->time;
	if (filters->time_in_percent)
		time = time_part(recording_info(recording), time);
	return *event && in_ranges(&filters->cpus, sample->cpu) && in_ranges(&filters->times, time);
}

static bool filters_functions(const Selection *selection)
{
	return selection->filters->names[BY_SYMBOL] || selection->filters->names[BY_SYMBOL_PART];
}

bool selection_shows_function(Selection *selection, uint32_t function)
{
	if (!filters_functions(selection))
		return true;
	uint32_t *shown = number_list_slot(&selection->functions, function);
	if (*shown == PROFILE_NONE) {
		const char *name = selection->profile->functions.items[function].name;
		*shown = passes(selection, BY_SYMBOL, name) && passes(selection, BY_SYMBOL_PART, name);
	}
	return *shown;
}

bool selection_shows_location(Selection *selection, uint32_t location)
{
	uint32_t *shown = number_list_slot(&selection->locations, location);
	if (*shown == PROFILE_NONE) {
		uint32_t count;
		const Frame *frames = profile_frames(selection->profile, location, &count);
		*shown = false;
		for (uint32_t i = 0; i < count; i++)
			*shown |= selection_shows_function(selection, frames[i].function);
	}
	return *shown;
}

static bool has_shown_function(Selection *selection, uint32_t stack)
{
	NumberList *shown = &selection->stacks;
	while (shown->count <= stack) {
		Stack next = selection->profile->stacks.items[shown->count];
		vector_push(shown, (next.caller != PROFILE_NONE && shown->items[next.caller]) ||
		                       selection_shows_location(selection, next.location));
	}
	return shown->items[stack];
}

static bool shows_thread(Selection *selection, uint32_t index)
{
	uint32_t *shown = number_list_slot(&selection->threads, index);
	if (*shown == PROFILE_NONE) {
		const Thread *thread = &selection->profile->threads.items[index];
		*shown = passes(selection, BY_COMM, thread->comm) &&
		         id_passes(selection, BY_PID, thread->pid) &&
		         id_passes(selection, BY_TID, thread->tid);
	}
	return *shown;
}

static bool shows_sampled_module(Selection *selection, uint32_t stack)
{
	const Profile *profile = selection->profile;
	uint32_t index = profile->locations.items[profile->stacks.items[stack].location].module;
	uint32_t *shown = number_list_slot(&selection->modules, index);
	if (*shown == PROFILE_NONE)
		*shown = passes(selection, BY_DSO, profile->modules.items[index].name) ||
		         passes(selection, BY_DSO, profile->modules.items[index].path);
	return *shown;
}

bool selection_shows(Selection *selection, uint32_t thread, uint32_t stack)
{
	return shows_thread(selection, thread) &&
	       (!selection->filters->names[BY_DSO] || shows_sampled_module(selection, stack)) &&
	       (!filters_functions(selection) || has_shown_function(selection, stack));
}

/* All that a filter's names are compared with. */
static GPtrArray *candidates_for(Profile *profile, NameFilter filter)
{
	if (filter == BY_SYMBOL || filter == BY_SYMBOL_PART)
		return function_names(profile);
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; filter == BY_DSO && i < profile->modules.count; i++) {
		g_ptr_array_add(names, g_strdup(profile->modules.items[i].name));
		g_ptr_array_add(names, g_strdup(profile->modules.items[i].path));
	}
	for (size_t i = 0; filter == BY_EVENT && i < recording_event_count(profile->recording); i++)
		g_ptr_array_add(names, g_strdup(recording_event(profile->recording, i)->name));
	for (size_t i = 0; filter <= BY_TID && i < profile->threads.count; i++) {
		const Thread *thread = &profile->threads.items[i];
		int32_t id = filter == BY_PID ? thread->pid : thread->tid;
		g_ptr_array_add(names,
		                filter == BY_COMM ? g_strdup(thread->comm) : g_strdup_printf("%d", id));
	}
	return names;
}

static void explain_name(NameFilter filter, const char *wanted, const GPtrArray *candidates,
                         GPtrArray *sentences)
{
	for (guint i = 0; i < candidates->len; i++) {
		if (NAME_FILTERS[filter].matches(candidates->pdata[i], wanted))
			return;
	}
	g_autofree char *nearest = suggest_names(wanted, candidates);
	g_ptr_array_add(sentences,
	                g_strdup_printf("%s: no sampled %s matches '%s'%s", NAME_FILTERS[filter].option,
	                                NAME_FILTERS[filter].noun, wanted, nearest));
}

void selection_explain(const Selection *selection, GPtrArray *sentences)
{
	for (NameFilter filter = 0; filter < NAME_FILTER_COUNT; filter++) {
		const GPtrArray *wanted = selection->filters->names[filter];
		if (!wanted)
			continue;
		g_autoptr(GPtrArray) candidates = candidates_for(selection->profile, filter);
		for (guint i = 0; i < wanted->len; i++)
			explain_name(filter, wanted->pdata[i], candidates, sentences);
	}
}
