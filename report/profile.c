/* The pipeline: this thread reads batches and interns their stacks, and the pool unwinds between.
 */
#include "report/profile_private.h"

#include "report/dump_size.h"
#include "report/unwind.h"

/* A 64 kB dump holds no more frames than this, so only a cycle gets there. */
enum {
	MAX_DEPTH = 8192
};
enum {
	MAX_BATCHES_AHEAD = 16,
	RECENT_STACKS = 64
};

typedef struct {
	Task task;
	Sites *sites;
	const Architecture *architecture;
	uint32_t max_depth;
	SampleBatch *input;
	FrameList frames;
	VECTOR(UnwindOutcome) outcomes;
} Batch;

/* A thread's last stack, outermost first. The next one mostly shares its start, which then needs no
 * lookup. */
typedef struct {
	const Site *site;
	uint32_t stack;
} PathStep;

typedef VECTOR(PathStep) Path;

typedef struct {
	Profile public;
	ProfileNames names;
	Sites *sites;
	uint32_t max_depth;

	/* A ring: `pending` batches from `oldest` on are being unwound. The one before is the caller's.
	 */
	Batch batches[MAX_BATCHES_AHEAD + 1];
	size_t oldest, pending;
	bool input_ended;
	GError *input_error;

	VECTOR(ProfileSample) samples;
	FlatTable thread_numbers;
	/* Most stacks have one callee, which is found without hashing. */
	NumberList first_callees; /* by caller plus one, which makes PROFILE_NONE 0 */
	FlatTable other_stacks;
	Path recent[RECENT_STACKS];
	DumpSize dump_size;
} Pipeline;

ProfileNames *profile_names(Profile *profile)
{
	return &((Pipeline *)profile)->names;
}

Profile *profile_new(Recording *recording, const Locator *locator, const ProfileOptions *options)
{
	IndexSet indexes = INDEX_SYMBOLS | (options->no_inlines ? 0 : INDEX_CALLS) |
	                   (options->with_lines ? INDEX_LINES : 0);
	Pipeline *pipeline = g_new0(Pipeline, 1);
	pipeline->public.recording = recording;
	pipeline->names = (ProfileNames){.no_demangle = options->no_demangle,
	                                 .indexes = indexes,
	                                 .strings = g_string_chunk_new(1 << 16)};
	pipeline->sites = sites_new(locator, indexes);
	pipeline->max_depth = options->max_stack ? MIN(options->max_stack, MAX_DEPTH) : MAX_DEPTH;
	return &pipeline->public;
}

void profile_free(Profile *profile)
{
	Pipeline *pipeline = (Pipeline *)profile;
	if (!pipeline)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(pipeline->batches); i++) {
		Batch *batch = &pipeline->batches[i];
		task_wait(&batch->task);
		g_clear_pointer(&batch->input, sample_batch_free);
		vector_done(&batch->frames.sites);
		vector_done(&batch->frames.ips);
		vector_done(&batch->outcomes);
	}
	for (size_t i = 0; i < RECENT_STACKS; i++)
		vector_done(&pipeline->recent[i]);
	g_clear_error(&pipeline->input_error);
	vector_done(&pipeline->samples);
	flat_table_done(&pipeline->thread_numbers);
	vector_done(&pipeline->first_callees);
	flat_table_done(&pipeline->other_stacks);
	vector_done(&pipeline->dump_size.threads);
	profile_names_done(&pipeline->names);
	sites_free(pipeline->sites);
	vector_done(&profile->modules);
	vector_done(&profile->threads);
	vector_done(&profile->stacks);
	vector_done(&profile->locations);
	vector_done(&profile->functions);
	g_free(pipeline);
}

static void unwind_batch(void *data)
{
	Batch *batch = data;
	SiteCache *cache = sites_take_cache(batch->sites);
	batch->frames.sites.count = batch->frames.ips.count = batch->outcomes.count = 0;
	const Sample *samples = batch->input->samples;
	for (size_t i = 0; i < batch->input->count; i++) {
		if (i + 1 < batch->input->count)
			unwind_prefetch(&samples[i + 1]);
		vector_push(&batch->outcomes, unwind_sample(cache, batch->architecture, &samples[i],
		                                            batch->max_depth, &batch->frames));
	}
	sites_return_cache(cache);
}

static size_t ring_size(void)
{
	return MIN(2 * parallel_width() + 2, MAX_BATCHES_AHEAD) + 1;
}

static void read_ahead(Pipeline *pipeline)
{
	Recording *recording = pipeline->public.recording;
	while (!pipeline->input_ended && pipeline->pending < ring_size() - 1) {
		/* Reading a pipe may wait, which must not hold back samples that are ready. */
		if (recording_info(recording)->is_stream && pipeline->pending > 0 &&
		    task_finished(&pipeline->batches[pipeline->oldest].task))
			return;
		Batch *batch = &pipeline->batches[(pipeline->oldest + pipeline->pending) % ring_size()];
		batch->input = recording_read(recording, &pipeline->input_error);
		pipeline->input_ended = !batch->input;
		if (!batch->input)
			return;
		sites_add_objects(pipeline->sites, recording);
		batch->sites = pipeline->sites;
		batch->architecture = unwind_architecture(recording_info(recording)->arch);
		batch->max_depth = pipeline->max_depth;
		task_start(&batch->task, unwind_batch, batch);
		pipeline->pending++;
	}
}

static uint32_t intern_thread(Pipeline *pipeline, const Sample *sample)
{
	Profile *profile = &pipeline->public;
	uint64_t key = flat_hash(flat_key(sample->pid, sample->tid)) ^ (uintptr_t)sample->comm;
	for (;; key++) {
		uint32_t number = flat_table_intern(&pipeline->thread_numbers, key, profile->threads.count);
		if (number == profile->threads.count)
			vector_push(&profile->threads, (Thread){sample->comm, sample->pid, sample->tid});
		const Thread *thread = &profile->threads.items[number];
		if (thread->comm == sample->comm && thread->pid == sample->pid &&
		    thread->tid == sample->tid)
			return number;
	}
}

static inline uint32_t intern_node(Pipeline *pipeline, Stack node)
{
	Profile *profile = &pipeline->public;
	uint32_t fresh = profile->stacks.count;
	uint32_t *first = number_list_slot(&pipeline->first_callees, (uint32_t)(node.caller + 1));
	uint32_t stack = *first;
	if (stack == PROFILE_NONE)
		stack = *first = fresh;
	else if (profile->stacks.items[stack].location != node.location)
		stack =
		    flat_table_intern(&pipeline->other_stacks, flat_key(node.caller, node.location), fresh);
	if (stack == fresh)
		vector_push(&profile->stacks, node);
	return stack;
}

static uint32_t intern_stack(Pipeline *pipeline, Path *path, Site *const *sites, uint32_t depth)
{
	Profile *profile = &pipeline->public;
	size_t shared = 0, most = MIN(path->count, depth);
	while (shared < most && path->items[shared].site == sites[depth - 1 - shared])
		shared++;
	path->count = shared;
	vector_reserve(path, depth - shared);

	uint32_t stack = shared ? path->items[shared - 1].stack : PROFILE_NONE;
	for (size_t left = depth - shared; left > 0; left--) {
		Site *site = sites[left - 1];
		Stack node = {stack, site->location != PROFILE_NONE ? site->location
		                                                    : profile_add_site(profile, site)};
		stack = intern_node(pipeline, node);
		path->items[path->count++] = (PathStep){site, stack};
	}
	return stack;
}

static void intern_batch(Pipeline *pipeline, const Batch *batch)
{
	Profile *profile = &pipeline->public;
	pipeline->samples.count = 0;
	for (size_t i = 0, first = 0; i < batch->input->count; i++) {
		const Sample *sample = &batch->input->samples[i];
		const UnwindOutcome *outcome = &batch->outcomes.items[i];
		uint32_t thread = intern_thread(pipeline, sample);
		uint32_t stack = intern_stack(pipeline, &pipeline->recent[thread % RECENT_STACKS],
		                              batch->frames.sites.items + first, outcome->depth);
		vector_push(&pipeline->samples,
		            (ProfileSample){sample->time, sample->period, sample->event, thread,
		                            sample->cpu, stack, outcome->depth, outcome->truncated,
		                            batch->frames.ips.items + first});
		if (outcome->stack_bottom)
			dump_size_note(&pipeline->dump_size, thread, sample, outcome);
		profile->truncated_count += outcome->truncated;
		first += outcome->depth;
	}
	profile->sample_count += batch->input->count;
}

bool profile_next(Profile *profile, const ProfileSample **samples, size_t *count, GError **error)
{
	Pipeline *pipeline = (Pipeline *)profile;
	read_ahead(pipeline);
	if (pipeline->pending == 0) {
		profile->suggested_dump_size = dump_size_suggestion(&pipeline->dump_size);
		if (pipeline->input_error)
			g_propagate_error(error, g_steal_pointer(&pipeline->input_error));
		return false;
	}
	Batch *batch = &pipeline->batches[pipeline->oldest];
	while (!task_finished(&batch->task) && profile_name_ahead(profile))
		continue;
	task_wait(&batch->task);
	intern_batch(pipeline, batch);
	g_clear_pointer(&batch->input, sample_batch_free);
	pipeline->oldest = (pipeline->oldest + 1) % ring_size();
	pipeline->pending--;
	*samples = pipeline->samples.items;
	*count = pipeline->samples.count;
	return true;
}
