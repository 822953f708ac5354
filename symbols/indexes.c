#include "symbols/indexes.h"

#include "base/file.h"
#include "base/parallel.h"
#include "cache/perf_cache.h"
#include "symbols/call_index.h"
#include "symbols/elf_symbols.h"
#include "symbols/host.h"
#include "symbols/line_index.h"
#include "symbols/symbol_list.h"

#include <xxhash.h>

/* An index's bit in an IndexSet is 1 << its kind. */
enum {
	SYMBOLS,
	CALLS,
	LINES,
	KINDS
};

static const struct {
	const char *name;
	size_t record_size;
} kinds[KINDS] = {{"symbols", sizeof(SymbolRecord)},
                  {"calls", sizeof(CallRecord)},
                  {"lines", sizeof(LineRecord)}};

/* Calls and lines that are wanted together share a job, so that the DWARF is inflated once. */
typedef struct {
	Task task;
	Indexes *owner;
	IndexSet wanted;
} Job;

struct Indexes {
	Cache *cache;
	const ObjectQuery *query;
	const ObjectFiles *files;

	pthread_mutex_t lock; /* guards the starting of jobs */
	Job jobs[KINDS];
	Job *job_of[KINDS];
	atomic_uint started, ready; /* IndexSets */
	Index *index[KINDS];        /* written by its job; NULL if there is nothing to index */
	char *note[KINDS];
};

static atomic_uint_fast64_t built_count, loaded_count;

SymbolStats symbol_stats(void)
{
	return (SymbolStats){built_count, loaded_count, debug_image_inflated_count()};
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	return XXH3_64bits_withSeed(text ? text : "", text ? strlen(text) : 0, hash);
}

/* Copies of an ELF file with one build-id and size share their indexes. Anything else is known by
 * its inode and time as well. */
static uint64_t mix_file(uint64_t hash, const char *path, bool has_id)
{
	struct stat status;
	if (g_strcmp0(path, PROC_KALLSYMS) == 0)
		return mix_text(hash, this_host()->boot_id);
	if (!path || stat(path, &status) != 0)
		return mix_text(hash, NULL);
	const uint64_t facts[] = {status.st_size, status.st_ino, status.st_mtim.tv_sec,
	                          status.st_mtim.tv_nsec};
	return XXH3_64bits_withSeed(facts, has_id ? sizeof facts[0] : sizeof facts, hash);
}

/* What an index is stored under. `id` is the key's storage. False if it is not worth storing. */
static bool make_key(const Indexes *indexes, int kind, BuildId *id, IndexKey *key)
{
	const ObjectQuery *query = indexes->query;
	const ObjectFiles *files = indexes->files;
	/* JIT code is seen by one recording only, and `perf inject -j` makes thousands of objects. */
	if (!indexes->cache || query->kind == OBJECT_JIT_MAP || perf_path_is_jitted(query->path))
		return false;

	bool has_id = files->id.size > 0;
	uint64_t inputs = mix_file(0, files->debuginfo, has_id);
	if (kind != SYMBOLS)
		inputs = mix_file(inputs, files->alternate, true);
	else if (files->symbol_list)
		inputs = mix_file(inputs + query->load_address, files->symbol_list, false);
	else
		inputs = mix_file(inputs, files->executable, has_id);

	*id = files->id;
	if (!has_id) {
		uint64_t hash = mix_text(inputs, query->path);
		build_id_set(id, &hash, sizeof hash);
	}
	/* perf shows its addr2line the debug file alone, or other copies of the files. Under one
	 * name, that index and a report's would replace each other at every run. */
	const char *source = kind == SYMBOLS ? files->executable : files->debuginfo;
	struct stat status;
	*key = (IndexKey){indexes->cache, id, .inputs = inputs};
	if (source && stat(source, &status) == 0)
		g_snprintf(key->name, sizeof key->name, "%s-%jd", kinds[kind].name,
		           (intmax_t)status.st_size);
	else
		g_strlcpy(key->name, kinds[kind].name, sizeof key->name);
	return true;
}

static bool load(Indexes *indexes, int kind)
{
	BuildId id;
	IndexKey key;
	if (make_key(indexes, kind, &id, &key))
		indexes->index[kind] = index_load(&key, kinds[kind].record_size);
	loaded_count += indexes->index[kind] != NULL;
	return indexes->index[kind];
}

/* Runs `fill` on a new index. It returns what was wrong with the inputs, or NULL. Only a faultless
 * index is stored, since the key would not show that a file was mended or a shortage has passed. */
static void build(Indexes *indexes, int kind, char *(*fill)(Indexes *, Index *, void *), void *data)
{
	/* The key comes first, so that a file replaced meanwhile makes the index stale, not wrong. */
	BuildId id;
	IndexKey key;
	bool storable = make_key(indexes, kind, &id, &key);
	Index *index = indexes->index[kind] = index_new(kinds[kind].record_size);
	indexes->note[kind] = fill(indexes, index, data);
	index_finish(index);
	if (storable && !indexes->note[kind])
		index_store(index, &key);
	built_count++;
}

static char *fill_symbols(Indexes *indexes, Index *index, void *data G_GNUC_UNUSED)
{
	const ObjectQuery *query = indexes->query;
	const ObjectFiles *files = indexes->files;
	if (!files->symbol_list) {
		g_autoptr(ElfFile) executable = elf_file_open(files->executable);
		g_autoptr(ElfFile) debuginfo = elf_file_open(files->debuginfo);
		elf_symbols_index(executable, debuginfo, index);
		const char *unread = files->debuginfo && !debuginfo ? files->debuginfo
		                     : executable                   ? NULL
		                                                    : files->executable;
		return unread ? g_strdup_printf("cannot open %s", unread) : NULL;
	}
	g_autoptr(GError) error = NULL;
	g_autofree char *module =
	    query->kind == OBJECT_KERNEL_MODULE ? kallsyms_module_name(query->path) : NULL;
	if (query->kind == OBJECT_JIT_MAP)
		jit_map_index(files->symbol_list, index, &error);
	else
		kallsyms_index(files->symbol_list, module, query->load_address, index, &error);
	return error ? g_strdup(error->message) : NULL;
}

/* The DWARF of one job, opened for the first index that is not in the cache. */
typedef struct {
	IndexSet wanted;
	int kind;
	DwarfFile *file;
	GError *error;
} DwarfSource;

static char *fill_from_dwarf(Indexes *indexes, Index *index, void *data)
{
	DwarfSource *source = data;
	const ObjectFiles *files = indexes->files;
	SectionSet sections = SECTIONS_UNITS | (source->wanted & INDEX_LINES ? SECTIONS_LINES : 0);
	const DwarfPaths paths = {files->debuginfo, files->alternate, indexes->cache, indexes->query};
	if (!source->file && !source->error)
		source->file = dwarf_file_open(&paths, sections, &source->error);
	if (!source->file)
		return g_strdup_printf("cannot use %s: %s", files->debuginfo, source->error->message);

	(source->kind == CALLS ? call_index_build : line_index_build)(source->file, index);
	const DwarfFaults *faults = dwarf_file_faults(source->file);
	if (faults->corrupt) {
		index_clear(index);
		return g_strdup_printf("cannot use %s: .debug_info is damaged", files->debuginfo);
	}
	if (faults->damaged)
		return g_strdup_printf(
		    "some of the DWARF in %s or its dwz file is damaged, and was skipped",
		    files->debuginfo);
	if (faults->lacks_split_units)
		return g_strdup(
		    "some of its .dwo files are missing, unreadable or from another build, so their "
		    "inlined functions are left out");
	return NULL;
}

static bool has_symbols(const Indexes *indexes)
{
	const ObjectFiles *files = indexes->files;
	if (files->symbol_list)
		return indexes->query->kind != OBJECT_KERNEL_MODULE || indexes->query->load_address != 0;
	return files->executable || files->debuginfo;
}

static void run_job(void *data)
{
	Job *job = data;
	Indexes *indexes = job->owner;
	const ObjectFiles *files = indexes->files;
	if (job->wanted == INDEX_SYMBOLS) {
		if (has_symbols(indexes) && !load(indexes, SYMBOLS))
			build(indexes, SYMBOLS, fill_symbols, NULL);
		return;
	}
	DwarfSource source = {.wanted = job->wanted};
	for (source.kind = CALLS; files->has_dwarf && source.kind < KINDS; source.kind++) {
		if ((job->wanted >> source.kind & 1) && !load(indexes, source.kind))
			build(indexes, source.kind, fill_from_dwarf, &source);
	}
	dwarf_file_free(source.file);
	g_clear_error(&source.error);
}

Indexes *indexes_new(Cache *cache, const ObjectQuery *query, const ObjectFiles *files)
{
	Indexes *indexes = g_new(Indexes, 1);
	*indexes = (Indexes){cache, query, files, .lock = PTHREAD_MUTEX_INITIALIZER};
	return indexes;
}

void indexes_free(Indexes *indexes)
{
	indexes_wait(indexes, indexes->started);
	for (int kind = 0; kind < KINDS; kind++) {
		index_free(indexes->index[kind]);
		g_free(indexes->note[kind]);
	}
	g_free(indexes);
}

static void start_job(Indexes *indexes, IndexSet wanted)
{
	if (!wanted)
		return;
	Job *job = &indexes->jobs[__builtin_ctz(wanted)];
	*job = (Job){.owner = indexes, .wanted = wanted};
	for (int kind = 0; kind < KINDS; kind++) {
		if (wanted >> kind & 1)
			indexes->job_of[kind] = job;
	}
	task_start(&job->task, run_job, job);
	indexes->started |= wanted;
}

void indexes_prepare(Indexes *indexes, IndexSet wanted)
{
	LOCK_SCOPE(&indexes->lock);
	wanted &= ~indexes->started;
	start_job(indexes, wanted & ~INDEX_SYMBOLS);
	start_job(indexes, wanted & INDEX_SYMBOLS);
}

void indexes_wait(Indexes *indexes, IndexSet wanted)
{
	if (!(wanted & ~indexes->ready))
		return;
	indexes_prepare(indexes, wanted);
	for (int kind = 0; kind < KINDS; kind++) {
		if (wanted >> kind & 1)
			task_wait(&indexes->job_of[kind]->task);
	}
	indexes->ready |= wanted;
}

bool indexes_are_ready(Indexes *indexes, IndexSet wanted)
{
	if (wanted & ~indexes->started)
		return false;
	for (int kind = 0; kind < KINDS; kind++) {
		if (((wanted & ~indexes->ready) >> kind & 1) &&
		    !task_finished(&indexes->job_of[kind]->task))
			return false;
	}
	return true;
}

void indexes_resolve(Indexes *indexes, IndexSet wanted, uint64_t address, Resolution *resolution)
{
	indexes_wait(indexes, wanted);
	const Index *chosen[KINDS];
	for (int kind = 0; kind < KINDS; kind++)
		chosen[kind] = wanted >> kind & 1 ? indexes->index[kind] : NULL;
	records_resolve(chosen[SYMBOLS], chosen[CALLS], chosen[LINES], address, resolution);
}

const char *indexes_note(Indexes *indexes)
{
	IndexSet started = indexes->started;
	indexes_wait(indexes, started);
	for (int kind = 0; kind < KINDS; kind++) {
		if ((started >> kind & 1) && indexes->note[kind])
			return indexes->note[kind];
	}
	return NULL;
}
