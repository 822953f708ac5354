/* A gzipped profile for pprof.
 *
 * Encoded messages that follow one another read as one with all their fields, so each sample,
 * location and string is encoded by itself, and the whole is never built. */
#include "base/interner.h"
#include "pprof.pb-c.h"
#include "report/views/view.h"

#include <libdeflate.h>

enum {
	/* Each block is a gzip member. Readers join them, and memory stays small. */
	BLOCK_SIZE = 1 << 20,
	COMPRESSION_LEVEL = 1,
};

typedef struct {
	View *view;
	Buffer block, text;
	struct libdeflate_compressor *compressor;
	Interner strings;
	FlatTable string_ids, ids_by_pointer, function_ids;
	NumberList columns; /* by event: the first of its two values */
	size_t column_count;
	bool *written_locations;
	uint32_t program;       /* the module */
	uint64_t program_shift; /* taken off its addresses */
	VECTOR(Pprof__Line) lines;
	VECTOR(Pprof__Line *) line_pointers;
} Encoder;

static void compress_block(Encoder *encoder)
{
	Buffer *out = &encoder->view->output->buffer;
	size_t bound = libdeflate_gzip_compress_bound(encoder->compressor, encoder->block.count);
	size_t size = libdeflate_gzip_compress(encoder->compressor, encoder->block.items,
	                                       encoder->block.count, buffer_extend(out, bound), bound);
	out->count -= bound - size;
	encoder->block.count = 0;
	output_commit(encoder->view->output);
}

static void add_part(Encoder *encoder, Pprof__Profile part)
{
	if (encoder->block.count >= BLOCK_SIZE)
		compress_block(encoder);
	part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
	size_t size = pprof__profile__get_packed_size(&part);
	pprof__profile__pack(&part, (uint8_t *)buffer_extend(&encoder->block, size));
}

static uint32_t string_id(Encoder *encoder, const char *raw)
{
	/* The format wants UTF-8, and pprof prints names as they are. */
	encoder->text.count = 0;
	buffer_add_printable(&encoder->text, raw);
	char *text = (char *)buffer_string(&encoder->text);
	size_t known = encoder->string_ids.count;
	uint32_t id =
	    dense_id(&encoder->string_ids, interner_add(&encoder->strings, text, encoder->text.count));
	if (id == known)
		add_part(encoder, (Pprof__Profile){.n_strings = 1, .strings = &text});
	return id;
}

/* For strings that last, and may be NULL. */
static uint32_t lasting_string_id(Encoder *encoder, const char *text)
{
	uint32_t id = text ? flat_table_get(&encoder->ids_by_pointer, (uintptr_t)text) : 0;
	if (id == FLAT_NONE)
		id = flat_table_intern(&encoder->ids_by_pointer, (uintptr_t)text, string_id(encoder, text));
	return id;
}

static uint32_t add_value_type(Encoder *encoder, const char *name, const char *unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT, *types = &type;
	type.name = string_id(encoder, name);
	type.unit = string_id(encoder, unit);
	add_part(encoder, (Pprof__Profile){.n_value_types = 1, .value_types = &types});
	encoder->column_count++;
	return type.name;
}

static void add_description(Encoder *encoder)
{
	const View *view = encoder->view;
	for (size_t i = 0; i < view->shown.count; i++)
		*number_list_slot(&encoder->columns,
		                  view_source(view, view->shown.items[i].source)->event) = 0;
	uint32_t default_type = 0;
	for (size_t event = 0; event < encoder->columns.count; event++) {
		if (encoder->columns.items[event] == PROFILE_NONE)
			continue;
		const char *name = view_event(view, event)->name;
		bool is_clock = g_str_has_prefix(name, "cpu-clock") || g_str_has_prefix(name, "task-clock");
		g_autofree char *samples =
		    g_strconcat(default_type ? name : "", default_type ? "_" : "", "samples", NULL);
		encoder->columns.items[event] = encoder->column_count;
		add_value_type(encoder, samples, "count");
		uint32_t type = add_value_type(encoder, name, is_clock ? "nanoseconds" : "count");
		default_type = default_type ? default_type : type;
	}
	if (!encoder->column_count)
		add_value_type(encoder, "samples", "count");
	Interval times = view->sample_times;
	add_part(encoder, (Pprof__Profile){
	                      .duration_nanoseconds = times.last - MIN(times.first, times.last),
	                      .default_value_type = default_type,
	                  });
}

static uint64_t shift_of(const Encoder *encoder, uint32_t module)
{
	return module == encoder->program ? encoder->program_shift : 0;
}

static void add_mapping(Encoder *encoder, uint32_t index)
{
	const Module *module = &encoder->view->profile->modules.items[index];
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *mappings = &mapping;
	mapping.id = index + 1;
	mapping.start = module->map_start - shift_of(encoder, index);
	mapping.end = module->map_end - shift_of(encoder, index);
	mapping.offset = module->map_offset;
	mapping.path = string_id(encoder, module->path);
	mapping.build_id = string_id(encoder, build_id_hex(&module->id).text);
	/* Even where there are no names: pprof would look for them by path, and might be wrong. */
	mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlines = true;
	add_part(encoder, (Pprof__Profile){.n_mappings = 1, .mappings = &mappings});
}

static bool is_program(const Module *module)
{
	return module->path[0] == '/' && !module->in_kernel && !strstr(module->name, ".so");
}

/* Go's own pprof disassembles only code that lies where it was linked, so the program is moved back
 * there. Not if another module is in the way: pprof would add its samples to the program's. */
static uint64_t shift_to_link_address(const View *view, uint32_t program)
{
	const Profile *profile = view->profile;
	uint64_t bias = view->load_biases.items[program];
	uint64_t start = profile->modules.items[program].map_start - bias;
	uint64_t end = profile->modules.items[program].map_end - bias;
	for (uint32_t i = 0; i < profile->modules.count; i++) {
		const Module *other = &profile->modules.items[i];
		if (i != program && other->map_start < end && other->map_end > start)
			return 0;
	}
	return bias;
}

/* pprof takes the first mapping for the program. */
static void add_mappings(Encoder *encoder)
{
	const View *view = encoder->view;
	const Profile *profile = view->profile;
	g_autofree uint64_t *samples = g_new0(uint64_t, profile->modules.count + 1);
	for (size_t i = 0; i < view->shown.count; i++) {
		uint32_t location = profile->stacks.items[view->shown.items[i].stack].location;
		samples[profile->locations.items[location].module] += view->shown.items[i].weight.samples;
	}
	uint32_t program = 0;
	for (uint32_t i = 0; i < profile->modules.count; i++) {
		samples[i] = is_program(&profile->modules.items[i]) ? samples[i] + 1 : 0;
		program = samples[i] > samples[program] ? i : program;
	}
	encoder->program = program;
	if (samples[program])
		encoder->program_shift = shift_to_link_address(view, program);
	for (uint32_t i = 0; i < profile->modules.count; i++)
		add_mapping(encoder, (program + i) % profile->modules.count);
}

static uint32_t function_id(Encoder *encoder, const Frame *frame)
{
	Pprof__Function function = PPROF__FUNCTION__INIT, *functions = &function;
	function.name = lasting_string_id(encoder, view_function(encoder->view, frame->function)->name);
	function.file = lasting_string_id(encoder, frame->file);
	size_t known = encoder->function_ids.count;
	function.id = 1 + dense_id(&encoder->function_ids, flat_key(function.name, function.file));
	if (function.id > known)
		add_part(encoder, (Pprof__Profile){.n_functions = 1, .functions = &functions});
	return function.id;
}

static void add_location(Encoder *encoder, uint32_t index)
{
	View *view = encoder->view;
	uint32_t count;
	const Frame *frames = profile_frames(view->profile, index, &count);
	encoder->lines.count = encoder->line_pointers.count = 0;
	vector_reserve(&encoder->lines, count);
	for (uint32_t i = 0; i < count; i++) {
		if (!view_function(view, frames[i].function)->name)
			continue;
		Pprof__Line line = PPROF__LINE__INIT;
		line.function_id = function_id(encoder, &frames[i]);
		line.line = frames[i].line;
		vector_push(&encoder->lines, line);
		vector_push(&encoder->line_pointers, &vector_last(&encoder->lines));
	}
	const Location *place = &view->profile->locations.items[index];
	Pprof__Location location = PPROF__LOCATION__INIT, *locations = &location;
	location.id = index + 1;
	location.mapping_id = place->module + 1;
	location.address =
	    place->address + view->load_biases.items[place->module] - shift_of(encoder, place->module);
	location.n_lines = encoder->line_pointers.count;
	location.lines = encoder->line_pointers.items;
	add_part(encoder, (Pprof__Profile){.n_locations = 1, .locations = &locations});
}

typedef struct {
	Pprof__Label items[3];
	bool known;
} ThreadLabels;

static void label_thread(Encoder *encoder, ThreadLabels *labels, const Thread *thread)
{
	g_autofree char *pid = g_strdup_printf("%d", thread->pid);
	g_autofree char *tid = g_strdup_printf("%d", thread->tid);
	const char *pairs[][2] = {{"comm", thread->comm}, {"pid", pid}, {"tid", tid}};
	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		pprof__label__init(&labels->items[i]);
		labels->items[i].name = string_id(encoder, pairs[i][0]);
		labels->items[i].text = string_id(encoder, pairs[i][1]);
	}
	labels->known = true;
}

static void list_locations(Encoder *encoder, uint32_t stack, NumberList *ids)
{
	const Stack *stacks = encoder->view->profile->stacks.items;
	for (ids->count = 0; stack != PROFILE_NONE; stack = stacks[stack].caller) {
		uint32_t location = stacks[stack].location;
		if (!encoder->written_locations[location])
			add_location(encoder, location);
		encoder->written_locations[location] = true;
		vector_push(ids, location + 1);
	}
}

static void add_samples(Encoder *encoder)
{
	const View *view = encoder->view;
	g_autofree uint64_t *values = g_new0(uint64_t, encoder->column_count);
	g_autofree ThreadLabels *threads = g_new0(ThreadLabels, view->profile->threads.count + 1);
	NumberList ids = {0};
	for (size_t i = 0; i < view->shown.count && !view->output->failure; i++) {
		const Sum *sum = &view->shown.items[i];
		const Source *source = view_source(view, sum->source);
		ThreadLabels *labels = &threads[source->thread];
		if (!labels->known)
			label_thread(encoder, labels, view_thread(view, sum->source));
		list_locations(encoder, sum->stack, &ids);
		uint64_t *pair = &values[encoder->columns.items[source->event]];
		pair[0] = sum->weight.samples;
		pair[1] = sum->weight.period;

		Pprof__Sample sample = PPROF__SAMPLE__INIT, *samples = &sample;
		sample.n_location_ids = ids.count;
		sample.location_ids = ids.items;
		sample.n_values = encoder->column_count;
		sample.values = values;
		sample.n_labels = G_N_ELEMENTS(labels->items);
		sample.labels = (Pprof__Label *[]){&labels->items[0], &labels->items[1], &labels->items[2]};
		add_part(encoder, (Pprof__Profile){.n_samples = 1, .samples = &samples});
		pair[0] = pair[1] = 0;
	}
	vector_done(&ids);
}

static bool write_pprof(View *view, GError **error)
{
	g_autofree bool *written = g_new0(bool, view->profile->locations.count + 1);
	Encoder encoder = {view, .compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL),
	                   .written_locations = written};
	if (!encoder.compressor)
		return fail(error, DBG_ERROR_FAILED, "out of memory");
	string_id(&encoder, "");
	add_description(&encoder);
	add_mappings(&encoder);
	add_samples(&encoder);
	compress_block(&encoder);

	libdeflate_free_compressor(encoder.compressor);
	buffer_done(&encoder.block);
	buffer_done(&encoder.text);
	interner_done(&encoder.strings);
	flat_table_done(&encoder.string_ids);
	flat_table_done(&encoder.ids_by_pointer);
	flat_table_done(&encoder.function_ids);
	vector_done(&encoder.columns);
	vector_done(&encoder.lines);
	vector_done(&encoder.line_pointers);
	return true;
}

/* pprof wants run-time addresses within each mapping. A module's map is the one in which it was
 * first met, so the sample that brought it in, filtered or not, shows how far it was moved. */
static void note_load_biases(View *view, const ProfileSample *sample)
{
	const Profile *profile = view->profile;
	uint32_t stack = sample->stack;
	for (uint32_t i = 0; i < sample->depth && stack >= view->stacks_seen; i++) {
		const Location *location = &profile->locations.items[profile->stacks.items[stack].location];
		const Module *module = &profile->modules.items[location->module];
		while (view->load_biases.count <= location->module)
			vector_push(&view->load_biases, 0);
		uint64_t *bias = &view->load_biases.items[location->module];
		if (!*bias && sample->ips[i] >= module->map_start && sample->ips[i] < module->map_end)
			*bias = looked_up_ip(sample->ips[i], location) - location->address;
		stack = profile->stacks.items[stack].caller;
	}
	view->stacks_seen = MAX(view->stacks_seen, sample->stack + 1);
}

const Format FORMAT_PPROF = {"pprof",
                             .needs_lines = true,
                             .needs_threads = true,
                             .is_file = true,
                             .notice_sample = note_load_biases,
                             .write = write_pprof};
