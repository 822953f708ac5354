#include "perfdata/machine.h"

#include "base/flat_table.h"
#include "perfdata/map_store.h"

#include <stdio.h>

typedef struct {
	const AddressSpace *maps;
	uint32_t replacements; /* the object table's count when `maps` was brought up to date */
	/* From an exec until the new program is seen to run. */
	const AddressSpace *maps_before_exec;
	bool exec_has_loaded;
} Process;

typedef struct {
	const char *comm;
	bool has_name;
	int32_t pid;
	uint32_t process;
} Thread;

struct Machine {
	ObjectTable *objects;
	const Description *description;
	MapStore store;
	GStringChunk *comms;
	VECTOR(Thread) threads;
	VECTOR(Process) processes;
	FlatTable thread_by_tid, process_by_pid;
	Process kernel;
	const MappedObject *kernel_image;
};

Machine *machine_new(const Description *description)
{
	Machine *machine = g_new(Machine, 1);
	*machine = (Machine){.objects = description->objects,
	                     .description = description,
	                     .comms = g_string_chunk_new(1024)};
	return machine;
}

void machine_free(Machine *machine)
{
	if (!machine)
		return;
	map_store_done(&machine->store);
	g_string_chunk_free(machine->comms);
	vector_done(&machine->threads);
	vector_done(&machine->processes);
	flat_table_done(&machine->thread_by_tid);
	flat_table_done(&machine->process_by_pid);
	g_free(machine);
}

/* The pointers that these return last until the next call. */
static Process *process_of(Machine *machine, int32_t pid)
{
	uint32_t index =
	    flat_table_intern(&machine->process_by_pid, (uint32_t)pid, machine->processes.count);
	if (index == machine->processes.count)
		vector_push(&machine->processes, (Process){0});
	return &machine->processes.items[index];
}

static void reset_thread(Machine *machine, Thread *thread, int32_t pid, int32_t tid)
{
	char name[16];
	snprintf(name, sizeof name, ":%d", tid);
	const Process *process = process_of(machine, pid);
	*thread = (Thread){.comm = g_string_chunk_insert_const(machine->comms, tid ? name : "swapper"),
	                   .pid = pid,
	                   .process = process - machine->processes.items};
}

__attribute__((noinline)) static Thread *add_thread(Machine *machine, int32_t pid, int32_t tid)
{
	uint32_t index =
	    flat_table_intern(&machine->thread_by_tid, (uint32_t)tid, machine->threads.count);
	if (index == machine->threads.count)
		vector_push(&machine->threads, (Thread){0});
	reset_thread(machine, &machine->threads.items[index], pid, tid);
	return &machine->threads.items[index];
}

static inline Thread *thread_of(Machine *machine, int32_t pid, int32_t tid)
{
	uint32_t index = flat_table_get(&machine->thread_by_tid, (uint32_t)tid);
	if (G_LIKELY(index != FLAT_NONE && machine->threads.items[index].pid == pid))
		return &machine->threads.items[index];
	return add_thread(machine, pid, tid);
}

static bool apply_comm(Machine *machine, Record record)
{
	Cursor body = record_body(record);
	int32_t pid = (int32_t)cursor_u32(&body);
	int32_t tid = (int32_t)cursor_u32(&body);
	const char *name = cursor_string(&body);
	if (body.failed)
		return false;
	Thread *thread = thread_of(machine, pid, tid);
	thread->comm = g_string_chunk_insert_const(machine->comms, name);
	thread->has_name = true;
	if (record_misc(record.bytes) & PERF_RECORD_MISC_COMM_EXEC) {
		Process *process = &machine->processes.items[thread->process];
		*process = (Process){.maps_before_exec = process->maps};
	}
	return true;
}

static bool apply_fork(Machine *machine, Record record)
{
	Cursor body = record_body(record);
	int32_t pid = (int32_t)cursor_u32(&body);
	int32_t parent_pid = (int32_t)cursor_u32(&body);
	int32_t tid = (int32_t)cursor_u32(&body);
	int32_t parent_tid = (int32_t)cursor_u32(&body);
	if (body.failed)
		return false;
	Thread parent = *thread_of(machine, parent_pid, parent_tid);
	Thread *child = thread_of(machine, pid, tid);
	if (parent.has_name) {
		child->comm = parent.comm;
		child->has_name = true;
	} else if (child->has_name) {
		reset_thread(machine, child, pid, tid);
	}
	if (pid == parent_pid || pid != tid)
		return true;
	/* perf makes up a fork for each process that was already running, and then lists its maps. */
	bool inherits = !(record_misc(record.bytes) & PERF_RECORD_MISC_FORK_EXEC);
	Process *processes = machine->processes.items;
	processes[child->process] = (Process){.maps = inherits ? processes[parent.process].maps : NULL};
	map_store_seal(&machine->store);
	return true;
}

static Mapping mapping_of(uint64_t start, uint64_t size, uint64_t offset,
                          const MappedObject *object)
{
	uint64_t end = start + MIN(size, UINT64_MAX - start);
	return (Mapping){start, end, offset, offset, end - start, object};
}

static void add_mapping(Machine *machine, Process *process, Mapping mapping)
{
	/* JIT compilers announce the same memory again at each change of its protection. */
	const Mapping *old = address_space_find(process->maps, mapping.start);
	if (old && old->object->kind == MAPPED_ANONYMOUS && old->object == mapping.object &&
	    old->end >= mapping.end)
		return;
	process->maps = map_store_add(&machine->store, process->maps, &mapping);
}

static void map_in_kernel(Machine *machine, const MapRecord *map)
{
	/* An alias of some of the kernel's text, whose true address is the offset. */
	if (g_str_has_prefix(map->name, "__entry_")) {
		add_mapping(machine, &machine->kernel,
		            mapping_of(map->start, map->size, map->offset, machine->kernel_image));
		return;
	}
	const MappedObject *object = object_table_kernel(machine->objects, map);
	Mapping mapping = mapping_of(map->start, map->size, 0, object);
	if (object->kind == MAPPED_KERNEL) {
		machine->kernel_image = object;
		bool hidden = !map->start && !map->size;
		mapping = mapping_of(map->start, hidden ? UINT64_MAX : map->size, map->start, object);
	} else if (!map->start) {
		return; /* its address was hidden */
	}
	add_mapping(machine, &machine->kernel, mapping);
}

static void map_in_process(Machine *machine, MapRecord *map)
{
	/* A 32-bit process has another vdso than the 64-bit ones around it. */
	const char *arch = machine->description->info.arch;
	if (g_str_equal(map->name, "[vdso]") && map->start <= UINT32_MAX && arch && strstr(arch, "64"))
		map->name = "[vdso32]";
	const MappedObject *object = object_table_user(machine->objects, map);
	uint64_t offset = object->kind == MAPPED_ANONYMOUS ? map->start
	                  : object->kind == MAPPED_VDSO    ? 0
	                                                   : map->offset;
	Process *process = process_of(machine, map->pid);
	add_mapping(machine, process, mapping_of(map->start, map->size, offset, object));
	/* The vdso is the last thing that exec maps. */
	process->exec_has_loaded |= object->kind == MAPPED_VDSO;
}

static bool apply_map(Machine *machine, Record record)
{
	MapRecord map;
	if (!map_record_parse(record, &map))
		return false;
	map.mapped_at = description_wall_time(machine->description, record);
	if (map.cpumode == PERF_RECORD_MISC_KERNEL)
		map_in_kernel(machine, &map);
	else if (map.is_code)
		map_in_process(machine, &map);
	return true;
}

static bool apply_kernel_symbol(Machine *machine, Record record)
{
	Cursor body = record_body(record);
	uint64_t start = cursor_u64(&body);
	uint32_t size = cursor_u32(&body);
	cursor_u16(&body); /* its type */
	bool removed = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	const char *name = cursor_string(&body);
	if (body.failed)
		return false;
	const MappedObject *object =
	    removed ? NULL : object_table_kernel_symbol(machine->objects, name);
	if (start)
		add_mapping(machine, &machine->kernel, mapping_of(start, size, 0, object));
	return true;
}

bool machine_apply(Machine *machine, Record record)
{
	switch (record_type(record.bytes)) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_map(machine, record);
	case PERF_RECORD_COMM:
		return apply_comm(machine, record);
	case PERF_RECORD_FORK:
		return apply_fork(machine, record);
	case PERF_RECORD_KSYMBOL:
		return apply_kernel_symbol(machine, record);
	case RECORD_BUILD_ID:
		return object_table_add_id(machine->objects, record);
	default:
		return true;
	}
}

static void replace_objects(Machine *machine, Process *process)
{
	process->replacements = object_table_replacements(machine->objects);
	for (const Mapping *old = address_space_next(process->maps, 0); old;
	     old = address_space_next(process->maps, old->end)) {
		Mapping fresh = *old;
		if ((fresh.object = object_replacement(old->object)))
			add_mapping(machine, process, fresh);
	}
}

/* perf leaves out the kernel's map when it may not see kernel addresses. */
static void assume_kernel_image(Machine *machine)
{
	const AddressSpace *others = g_steal_pointer(&machine->kernel.maps);
	map_in_kernel(machine, &(MapRecord){.name = KERNEL_NAME, .pid = -1});
	for (const Mapping *other = address_space_next(others, 0); other;
	     other = address_space_next(others, other->end))
		add_mapping(machine, &machine->kernel, *other);
}

/* Where a sample's thread last was in user space; 0 if that is not known. */
static uint64_t user_address(const Sample *sample)
{
	enum {
		X86_IP = 8,
		ARM64_PC = 32
	};
	if (sample->user_depth)
		return load_u64(sample->user_chain);
	uint64_t mask = sample->registers ? sample->register_mask : 0;
	uint64_t bit = UINT64_C(1) << ((uint32_t)mask == UINT32_MAX ? ARM64_PC : X86_IP);
	if (!(mask & bit))
		return 0;
	return load_u64(sample->registers + sizeof(uint64_t) * __builtin_popcountll(mask & (bit - 1)));
}

/* Until execve returns, the user registers are the old program's, and its stack is gone. */
static void place_during_exec(Process *process, Sample *sample)
{
	uint64_t address = user_address(sample);
	if (!sample->in_kernel ||
	    (process->exec_has_loaded && address_space_find(process->maps, address))) {
		process->maps_before_exec = NULL;
	} else if (address_space_find(process->maps_before_exec, address)) {
		sample->user_maps = process->maps_before_exec;
		sample->user_depth = MIN(sample->user_depth, 1);
		sample->stack_size = 0;
	}
}

void machine_place(Machine *machine, Sample *sample)
{
	const Thread *thread = thread_of(machine, sample->pid, sample->tid);
	Process *process = &machine->processes.items[thread->process];
	if (G_UNLIKELY(!machine->kernel_image && (sample->in_kernel || sample->kernel_depth)))
		assume_kernel_image(machine);
	uint32_t replacements = object_table_replacements(machine->objects);
	if (G_UNLIKELY(process->replacements != replacements))
		replace_objects(machine, process);
	if (G_UNLIKELY(machine->kernel.replacements != replacements))
		replace_objects(machine, &machine->kernel);

	sample->comm = thread->comm;
	sample->user_maps = process->maps;
	sample->kernel_maps = machine->kernel.maps;
	if (G_UNLIKELY(process->maps_before_exec) && !sample->in_guest)
		place_during_exec(process, sample);
	map_store_seal(&machine->store);
}
