#include "report/views/view.h"

void view_init(View *view, const Filters *filters)
{
	view->selection = (Selection){.profile = view->profile, .filters = filters};
	const ViewOptions *options = view->options;
	view->summary.by_cpu = options_sort_by(options, SORT_CPU);
	view->summary.by_thread = view->format->needs_threads || filters->names[BY_PID] ||
	                          filters->names[BY_TID] || options_sort_by(options, SORT_PID) ||
	                          options_sort_by(options, SORT_TID) ||
	                          options_sort_by(options, SORT_TGID);
	view->sample_times.first = UINT64_MAX;
	view->notes = g_ptr_array_new_with_free_func(g_free);
}

void view_done(View *view)
{
	selection_done(&view->selection);
	summary_done(&view->summary);
	g_clear_pointer(&view->notes, g_ptr_array_unref);
	vector_done(&view->shown);
	vector_done(&view->totals);
	frame_texts_done(&view->frame_texts);
	vector_done(&view->load_biases);
}

bool view_needs_lines(const Format *format, const ViewOptions *options)
{
	if (format == &FORMAT_SCRIPT)
		return options->fields & FIELD_SRCLINE;
	if (format == &FORMAT_REPORT)
		return options_sort_by(options, SORT_SRCLINE) || options_sort_by(options, SORT_SRCFILE) ||
		       options->graph.key != GRAPH_BY_FUNCTION;
	return format->needs_lines;
}

bool view_add_samples(View *view, const ProfileSample *samples, size_t count, GError **error)
{
	if (count && !selection_check(&view->selection, error))
		return false;
	for (size_t i = 0; i < count; i++) {
		const ProfileSample *sample = &samples[i];
		summary_prefetch(&view->summary, sample, count - i);
		view->sample_times.first = MIN(view->sample_times.first, sample->time);
		view->sample_times.last = MAX(view->sample_times.last, sample->time);
		if (view->format->notice_sample)
			view->format->notice_sample(view, sample);
		if (!selection_admits(&view->selection, sample))
			continue;
		summary_add(&view->summary, view->profile, sample);
		if (view->format->add_sample &&
		    selection_shows(&view->selection, sample->thread, sample->stack)) {
			view->format->add_sample(view, sample);
			if (!output_commit(view->output))
				break;
		}
	}
	return true;
}

static void apply_filters(View *view)
{
	view->shown.count = view->totals.count = 0;
	for (size_t i = 0; i < recording_event_count(view->profile->recording); i++)
		vector_push(&view->totals, (Weight){0});
	vector_reserve(&view->shown, view->summary.sums.count);
	for (size_t i = 0; i < view->summary.sums.count; i++) {
		const Sum *sum = &view->summary.sums.items[i];
		const Source *source = view_source(view, sum->source);
		bool shown = selection_shows(&view->selection, source->thread, sum->stack);
		if (shown)
			vector_push(&view->shown, *sum);
		if (shown || !view->options->relative)
			weight_add(&view->totals.items[source->event], sum->weight);
	}
}

static bool fail_nothing_shown(View *view, GError **error)
{
	const Filters *filters = view->selection.filters;
	if (view->notes->len) {
		g_autofree char *reason = g_ptr_array_steal_index(view->notes, view->notes->len - 1);
		return fail(error, DBG_ERROR_ABSENT, "%s", reason);
	}
	if (!view->summary.sums.count && filters->times.count && !filters->cpus.count)
		return fail(error, DBG_ERROR_ABSENT,
		            "--time: no sample falls in that time; they run from %.6f to %.6f",
		            (double)view->sample_times.first / 1e9, (double)view->sample_times.last / 1e9);
	if (!view->summary.sums.count && filters->cpus.count)
		return fail(error, DBG_ERROR_ABSENT, "--cpu: no sample was taken on those CPUs%s",
		            filters->times.count ? " in that time" : "; --sort cpu lists the others");
	return fail(error, DBG_ERROR_ABSENT, "no sample passes all the filters%s",
	            filters->names[BY_DSO] ? "; --dsos looks only at the sampled address" : "");
}

bool view_write(View *view, GError **error)
{
	g_ptr_array_set_size(view->notes, 0);
	apply_filters(view);
	if (view->profile->sample_count) {
		selection_explain(&view->selection, view->notes);
		if (!view->shown.count)
			return fail_nothing_shown(view, error);
	} else if (view->format != &FORMAT_STATS) {
		view_note(view, "the recording has no samples");
	}
	return !view->format->write || view->format->write(view, error);
}

void view_note(View *view, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_ptr_array_add(view->notes, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

/* The first of those shown, or of those that have exactly this name. */
static uint32_t first_event(const View *view, const char *name)
{
	uint32_t first = PROFILE_NONE, named = PROFILE_NONE;
	for (size_t i = 0; i < view->shown.count; i++) {
		uint32_t event = view_source(view, view->shown.items[i].source)->event;
		first = MIN(first, event);
		if (name && event < named && g_str_equal(view_event(view, event)->name, name))
			named = event;
	}
	return named != PROFILE_NONE ? named : first;
}

void view_keep_one_event(View *view)
{
	Sums *shown = &view->shown;
	const GPtrArray *wanted = view->selection.filters->names[BY_EVENT];
	if (wanted && wanted->len > 1)
		return;
	uint32_t first = first_event(view, wanted ? wanted->pdata[0] : NULL), other = PROFILE_NONE;
	size_t kept = 0;
	for (size_t i = 0; i < shown->count; i++) {
		uint32_t event = view_source(view, shown->items[i].source)->event;
		if (event == first)
			shown->items[kept++] = shown->items[i];
		else
			other = MIN(other, event);
	}
	shown->count = kept;
	if (other == PROFILE_NONE)
		return;
	const char *name = view_event(view, first)->name, *other_name = view_event(view, other)->name;
	if (g_str_equal(name, other_name))
		view_note(view, "this shows only the first of the events named '%s'", name);
	else
		view_note(view,
		          "this shows the event '%s' only; choose another, such as '%s', with --event",
		          name, other_name);
}

void view_add_srcline(const View *view, Buffer *buffer, const char *file, uint32_t line)
{
	const char *slash = view->options->full_source_path ? NULL : strrchr(file, '/');
	buffer_add_printable(buffer, slash ? slash + 1 : file);
	if (line != PROFILE_NONE) {
		buffer_add_char(buffer, ':');
		buffer_add_unsigned(buffer, line, 0, ' ');
	}
}
