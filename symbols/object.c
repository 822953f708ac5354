#include "symbols/object.h"

#include "base/file.h"
#include "base/parallel.h"
#include "symbols/cfi.h"
#include "symbols/elf_symbols.h"
#include "symbols/plt.h"
#include "symbols/symbol_list.h"

struct Object {
	ObjectQuery query;
	ObjectFiles files;
	Indexes *indexes;
	Segments segments;
	bool is_64_bit;
	uint64_t reference_address; /* the kernel's reference symbol in its files; 0 if they lack it */

	pthread_mutex_t lock; /* guards these two */
	ElfFile *executable;
	Cfi *cfi;
};

static void read_layout(Object *object)
{
	const ObjectFiles *files = &object->files;
	const char *reference = object->query.reference_symbol;
	bool is_kernel = object->query.kind == OBJECT_KERNEL;
	g_autoptr(ElfFile) debuginfo =
	    is_kernel || !object->executable ? elf_file_open(files->debuginfo) : NULL;
	const ElfFile *file = debuginfo ? debuginfo : object->executable;
	if (is_kernel && files->symbol_list) {
		object->reference_address = kallsyms_find(files->symbol_list, reference);
	} else if (is_kernel && file && reference) {
		object->reference_address = elf_symbols_find(file, reference);
	} else if (file) {
		segments_read(&object->segments, file);
		object->is_64_bit = file->header.e_ident[EI_CLASS] == ELFCLASS64;
	}
}

Object *object_open(const Locator *locator, const ObjectQuery *query)
{
	Object *object = g_new(Object, 1);
	*object = (Object){.query = *query, .lock = PTHREAD_MUTEX_INITIALIZER};
	ObjectFiles *files = &object->files;
	locator_find(locator, query, files);

	/* A list's addresses are of some boot, so they cannot be used with an image's. */
	if (files->symbol_list)
		files->has_dwarf = false;
	else
		object->executable = elf_file_open(files->executable);
	read_layout(object);
	/* A recording can have more objects than a process may have descriptors. */
	if (object->executable)
		fd_close(&object->executable->fd);

	Cache *cache = locator_cache(locator);
	const char *used[] = {files->executable, files->debuginfo, files->alternate,
	                      files->symbol_list};
	for (size_t i = 0; cache && i < G_N_ELEMENTS(used); i++) {
		if (used[i])
			cache_touch(cache, used[i]);
	}
	object->indexes = indexes_new(cache, &object->query, files);
	return object;
}

void object_close(Object *object)
{
	if (!object)
		return;
	indexes_free(object->indexes);
	cfi_free(object->cfi);
	elf_file_free(object->executable);
	vector_done(&object->segments);
	object_files_done(&object->files);
	g_free(object);
}

const ObjectFiles *object_files(const Object *object)
{
	return &object->files;
}

void object_prepare(Object *object, IndexSet indexes)
{
	indexes_prepare(object->indexes, indexes);
}

void object_wait(Object *object, IndexSet indexes)
{
	indexes_wait(object->indexes, indexes);
}

bool object_is_ready(Object *object, IndexSet indexes)
{
	return indexes_are_ready(object->indexes, indexes);
}

void object_resolve(Object *object, uint64_t address, IndexSet indexes, Resolution *resolution)
{
	indexes_resolve(object->indexes, indexes, address, resolution);
}

bool object_address(const Object *object, const MapExtent *map, uint64_t ip, uint64_t *address)
{
	switch (object->query.kind) {
	case OBJECT_JIT_MAP:
		*address = ip;
		return true;
	case OBJECT_KERNEL:
		*address = ip - object->query.reference_address + object->reference_address;
		return object->reference_address != 0;
	case OBJECT_KERNEL_MODULE:
		*address = ip - map->start;
		return true;
	case OBJECT_VDSO:
		/* A 32-bit process has another image, which perf records under the 64-bit one's id. */
		if (object->is_64_bit && map->start <= UINT32_MAX)
			return false;
		return segments_address(&object->segments, &(MapExtent){map->start, map->size, 0}, ip,
		                        address);
	default:
		return segments_address(&object->segments, map, ip, address);
	}
}

const UnwindRule *object_unwind_rule(Object *object, uint64_t address, bool is_caller)
{
	LOCK_SCOPE(&object->lock);
	if (!object->cfi)
		object->cfi =
		    cfi_new(object->executable, object->files.executable, object->files.debuginfo);
	const ElfFile *file = object->executable;
	const uint8_t *code = file && object->query.kind == OBJECT_VDSO
	                          ? elf_file_code(file, address + is_caller, 8)
	                          : NULL;
	const UnwindRule *rule = code ? cfi_trampoline_rule(object->cfi, code) : NULL;
	if (!rule)
		rule = cfi_rule(object->cfi, address);
	return !rule && file && plt_contains(file, address) ? cfi_stub_rule(object->cfi) : rule;
}

const uint8_t *object_code(Object *object, uint64_t address, uint64_t size, uint16_t *machine)
{
	LOCK_SCOPE(&object->lock);
	*machine = object->executable ? object->executable->header.e_machine : EM_NONE;
	return object->executable ? elf_file_code(object->executable, address, size) : NULL;
}

const char *object_note(Object *object)
{
	return object->files.problem ? object->files.problem : indexes_note(object->indexes);
}
