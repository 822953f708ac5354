#include "cli/report/notes.h"

#include "cli/command.h"
#include "cli/suggestion.h"

#include <inttypes.h>

enum {
	LISTED_OBJECTS = 5,
	LISTED_PROBLEMS = 10,
};

/* A list of modules that shares its tail with others. */
typedef struct {
	uint32_t module, rest;
} Link;

typedef struct {
	uint32_t module;
	uint64_t samples; /* with a frame in it that has no name */
	uint64_t sampled; /* in which that is the innermost frame */
} Lack;

static bool lacks_symbols(const Module *module)
{
	const ObjectFiles *files = module->object ? object_files(module->object) : NULL;
	return files && !files->has_dwarf && !files->symbol_list;
}

static bool is_unnamed(Profile *profile, uint32_t location)
{
	uint32_t count;
	const Frame *frames = profile_frames(profile, location, &count);
	return !profile->functions.items[frames[count - 1].function].name;
}

static bool is_listed(const GArray *links, uint32_t list, uint32_t module)
{
	while (list != PROFILE_NONE && g_array_index(links, Link, list).module != module)
		list = g_array_index(links, Link, list).rest;
	return list != PROFILE_NONE;
}

/* Counts each sample once for each object in which its stack has an unnamed frame. */
static void count_unnamed(View *view, Lack *lacks)
{
	Profile *profile = view->profile;
	g_autofree bool *unnamed = g_new0(bool, profile->locations.count + 1);
	bool any = false;
	for (uint32_t i = 0; i < profile->locations.count; i++) {
		const Module *module = &profile->modules.items[profile->locations.items[i].module];
		any |= unnamed[i] = lacks_symbols(module) && is_unnamed(profile, i);
	}
	if (!any)
		return;

	g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
	g_autofree uint32_t *lists = g_new0(uint32_t, profile->stacks.count + 1);
	for (size_t i = 0; i < profile->stacks.count; i++) {
		Stack stack = profile->stacks.items[i];
		uint32_t module = profile->locations.items[stack.location].module;
		lists[i] = stack.caller == PROFILE_NONE ? PROFILE_NONE : lists[stack.caller];
		if (unnamed[stack.location] && !is_listed(links, lists[i], module)) {
			g_array_append_vals(links, &(Link){module, lists[i]}, 1);
			lists[i] = links->len - 1;
		}
	}
	for (size_t i = 0; i < view->shown.count; i++) {
		const Sum *sum = &view->shown.items[i];
		uint32_t location = profile->stacks.items[sum->stack].location;
		if (unnamed[location])
			lacks[profile->locations.items[location].module].sampled += sum->weight.samples;
		for (uint32_t at = lists[sum->stack]; at != PROFILE_NONE;
		     at = g_array_index(links, Link, at).rest)
			lacks[g_array_index(links, Link, at).module].samples += sum->weight.samples;
	}
}

static int compare_lacks(const void *left, const void *right)
{
	const Lack *a = left, *b = right;
	if (a->sampled != b->sampled)
		return a->sampled > b->sampled ? -1 : 1;
	if (a->samples != b->samples)
		return a->samples > b->samples ? -1 : 1;
	return a->module < b->module ? -1 : 1;
}

static void suggest_fetching(const Arguments *arguments, const RecordingInfo *info)
{
	if (arguments->fetch) {
		command_note(
		    "if you have their debug files or packages, add them with: dbgcache import FILE");
	} else if (info->is_stream) {
		command_note("to fetch them, save the recording to a file and run: dbgprefetch FILE");
	} else {
		g_autofree char *command =
		    suggest_command("dbgprefetch", &arguments->settings, &arguments->locator, info->path);
		command_note("to fetch them, run: %s", command);
	}
}

static void note_missing_symbols(View *view, const Arguments *arguments)
{
	const Profile *profile = view->profile;
	size_t count = profile->modules.count;
	g_autofree Lack *lacks = g_new0(Lack, count + 1);
	for (size_t i = 0; i < count; i++)
		lacks[i].module = i;
	count_unnamed(view, lacks);
	qsort(lacks, count, sizeof *lacks, compare_lacks);
	while (count && !lacks[count - 1].samples)
		count--;

	uint64_t total = 0;
	for (size_t i = 0; count && i < view->shown.count; i++)
		total += view->shown.items[i].weight.samples;
	bool can_fetch = false;
	for (size_t i = 0; i < count; i++) {
		const Module *module = &profile->modules.items[lacks[i].module];
		can_fetch |= module->id.size || object_files(module->object)->id.size;
		if (i < LISTED_OBJECTS)
			command_note("%s lacks symbols: its unnamed code has %.2f%% of the samples (%.2f%% "
			             "with callees)",
			             module->path, percent_of(lacks[i].sampled, total),
			             percent_of(lacks[i].samples, total));
	}
	if (count > LISTED_OBJECTS)
		command_note("so do %zu more objects, with %.2f%% or less each", count - LISTED_OBJECTS,
		             percent_of(lacks[LISTED_OBJECTS].sampled, total));
	if (can_fetch)
		suggest_fetching(arguments, recording_info(profile->recording));
}

static void note_problems(const Profile *profile)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (size_t i = 0; i < profile->modules.count; i++) {
		const Module *module = &profile->modules.items[i];
		const char *note = module->object ? object_note(module->object) : NULL;
		/* What is wrong with the kernel is wrong with each of its modules: once is enough. */
		if (note &&
		    g_hash_table_add(seen,
		                     g_strconcat(module->in_kernel ? "" : module->path, note, NULL)) &&
		    g_hash_table_size(seen) <= LISTED_PROBLEMS)
			command_note("%s: %s", module->path, note);
	}
	if (g_hash_table_size(seen) > LISTED_PROBLEMS)
		command_note("%u more objects have such problems",
		             g_hash_table_size(seen) - LISTED_PROBLEMS);
}

static void note_recording(const Profile *profile)
{
	const RecordingInfo *info = recording_info(profile->recording);
	if (info->cut_short)
		command_note("%s", info->cut_short);
	if (info->lost_samples)
		command_note("%" PRIu64 " samples were lost while recording: lower the rate with -F, or "
		             "enlarge perf's buffer with -m",
		             info->lost_samples);
	if (!profile->truncated_count)
		return;
	g_autofree char *remedy =
	    profile->suggested_dump_size
	        ? g_strdup_printf("record with --call-graph dwarf,%u", profile->suggested_dump_size)
	        : g_strdup("the dump can be no larger, so use frame pointers and --call-graph fp");
	command_note("%" PRIu64 " of %" PRIu64 " stacks (%.2f%%) outran the recorded dump and are "
	             "truncated: %s",
	             profile->truncated_count, profile->sample_count,
	             percent_of(profile->truncated_count, profile->sample_count), remedy);
}

void print_closing_notes(View *view, const Arguments *arguments)
{
	for (guint i = 0; i < view->notes->len; i++)
		command_note("%s", (char *)view->notes->pdata[i]);
	note_recording(view->profile);
	note_problems(view->profile);
	note_missing_symbols(view, arguments);
}
