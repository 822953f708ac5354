#include "prefetch/needs.h"

#include "base/flat_table.h"
#include "base/parallel.h"
#include "prefetch/tally.h"
#include "report/module_query.h"
#include "report/profile.h"

enum {
	MAX_WORKERS = 8
};

typedef struct {
	Task task;
	Tally *tally;
	SampleBatch *batch;
} Worker;

static void tally_batch(void *data)
{
	Worker *worker = data;
	tally_add(worker->tally, worker->batch);
	g_clear_pointer(&worker->batch, sample_batch_free);
}

static bool tally_recording(Needs *needs, Worker *workers, const NeedsOptions *options,
                            GError **error)
{
	const RecordingInfo *info = recording_info(needs->recording);
	size_t count = MIN(2 * parallel_width(), MAX_WORKERS), turn = 0;
	GError *fault = NULL;
	for (SampleBatch *batch; (batch = recording_read(needs->recording, &fault));) {
		Worker *worker = &workers[turn++ % count];
		task_wait(&worker->task);
		if (!worker->tally)
			worker->tally = tally_new((TallyOptions){
			    .counts_only = options->all,
			    .pointers_are_signed = !info->arch || g_str_equal(info->arch, "aarch64")});
		needs->sample_count += batch->count;
		worker->batch = batch;
		task_start(&worker->task, tally_batch, worker);
		if (options->progress)
			options->progress(info);
	}
	for (size_t i = 0; i < count; i++)
		task_wait(&workers[i].task);
	if (fault)
		g_propagate_error(error, fault);
	return !fault;
}

static int most_sampled_first(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	uint64_t first = ((const Need *)a)->samples, second = ((const Need *)b)->samples;
	return (first < second) - (first > second);
}

static void list_needs(Needs *needs, const Worker *workers, bool all)
{
	for (size_t i = 0; i < recording_object_count(needs->recording); i++) {
		const MappedObject *object = recording_object(needs->recording, i);
		bool wanted = all || object->in_header;
		Need need = {0};
		for (size_t j = 0; j < MAX_WORKERS && workers[j].tally; j++) {
			ObjectTally tally = tally_get(workers[j].tally, object);
			need.samples += tally.samples;
			wanted |= tally.is_touched;
		}
		if (wanted && module_query(needs->recording, object, &need.query))
			vector_push(&needs->list, need);
	}
	if (needs->list.count)
		g_qsort_with_data(needs->list.items, (int)needs->list.count, sizeof(Need),
		                  most_sampled_first, NULL);
}

static Needs *read_once(const char *path, const NeedsOptions *options, bool hopefully,
                        GError **error)
{
	g_autoptr(Needs) needs = g_new0(Needs, 1);
	if (!(needs->recording = recording_open(path, error)))
		return NULL;
	if (hopefully)
		recording_read_hopefully(needs->recording);
	Worker workers[MAX_WORKERS] = {0};
	bool read = tally_recording(needs, workers, options, error);
	if (read)
		list_needs(needs, workers, options->all);
	for (size_t i = 0; i < MAX_WORKERS; i++)
		tally_free(workers[i].tally);
	return read ? g_steal_pointer(&needs) : NULL;
}

Needs *needs_read(const char *path, const NeedsOptions *options, GError **error)
{
	g_autoptr(GError) fault = NULL;
	Needs *needs = read_once(path, options, true, &fault);
	if (g_error_matches(fault, DBG_ERROR, DBG_ERROR_AGAIN))
		return read_once(path, options, false, error);
	if (fault)
		g_propagate_error(error, g_steal_pointer(&fault));
	return needs;
}

void needs_free(Needs *needs)
{
	if (!needs)
		return;
	recording_close(needs->recording);
	vector_done(&needs->list);
	g_free(needs);
}

static Recording *open_again(const Needs *needs, GError **error)
{
	const RecordingInfo *info = recording_info(needs->recording);
	if (!info->is_stream)
		return recording_open(info->path, error);
	g_set_error(error, DBG_ERROR, DBG_ERROR_FAILED,
	            "this needs to read the recording twice: save the pipe to a file first");
	return NULL;
}

/* Reads all of a profile, and returns the number of samples at each of its locations. */
static uint64_t *samples_by_location(Profile *profile, GError **error)
{
	g_autoptr(GArray) counts = g_array_sized_new(FALSE, TRUE, sizeof(uint64_t), 1);
	const ProfileSample *samples;
	GError *fault = NULL;
	for (size_t count; profile_next(profile, &samples, &count, &fault);) {
		g_array_set_size(counts, profile->locations.count);
		for (size_t i = 0; i < count; i++)
			g_array_index(counts, uint64_t, profile->stacks.items[samples[i].stack].location)++;
	}
	if (!fault)
		return g_array_steal(counts, NULL);
	g_propagate_error(error, fault);
	return NULL;
}

bool needs_each_source(const Needs *needs, const Locator *locator, SourceVisitor *visit, void *data,
                       GError **error)
{
	g_autoptr(Recording) recording = open_again(needs, error);
	if (!recording)
		return false;
	g_autoptr(Profile) profile =
	    profile_new(recording, locator, &(ProfileOptions){.no_demangle = true, .with_lines = true});
	g_autofree uint64_t *counts = samples_by_location(profile, error);
	if (!counts)
		return false;
	g_auto(FlatTable) file_numbers = {0};
	g_auto(FlatTable) visited = {0};
	for (uint32_t location = 0; location < profile->locations.count; location++) {
		uint32_t count, module = profile->locations.items[location].module;
		const Frame *frames = profile_frames(profile, location, &count);
		for (uint32_t i = 0; i < count; i++) {
			if (!frames[i].file)
				continue;
			uint32_t file =
			    flat_table_intern(&file_numbers, (uintptr_t)frames[i].file, file_numbers.count);
			uint32_t fresh = visited.count;
			if (flat_table_intern(&visited, flat_key(module, file), fresh) == fresh)
				visit(&object_files(profile->modules.items[module].object)->id, frames[i].file,
				      data);
		}
	}
	return true;
}

bool needs_count_named(const Needs *needs, const Locator *locator, uint64_t *named, GError **error)
{
	g_autoptr(Recording) recording = open_again(needs, error);
	if (!recording)
		return false;
	const ProfileOptions options = {.no_inlines = true, .no_demangle = true, .max_stack = 1};
	g_autoptr(Profile) profile = profile_new(recording, locator, &options);
	g_autofree uint64_t *counts = samples_by_location(profile, error);
	if (!counts)
		return false;
	*named = 0;
	for (uint32_t location = 0; location < profile->locations.count; location++) {
		uint32_t count;
		const Frame *frames = profile_frames(profile, location, &count);
		if (profile->functions.items[frames[count - 1].function].name)
			*named += counts[location];
	}
	return true;
}
