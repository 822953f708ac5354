#include "proxy/jit.h"

#include "base/elf_identity.h"
#include "base/flat_table.h"
#include "base/parallel.h"
#include "cache/perf_cache.h"

#include <xxhash.h>

enum {
	SUSPECTS = 8, /* so that other clients' misses do not push perf's out */
	FILES_PER_CALL = 128,
	IDS_MAX = 1 << 20,
};

struct JitIds {
	char *perf_cache;
	pthread_mutex_t known_lock;
	FlatTable known; /* by a 64-bit hash */

	pthread_mutex_t search_lock; /* guards the rest; taken before known_lock */
	BuildId suspects[SUSPECTS];  /* the latest misses, whose links perf may be about to make */
	unsigned newest;
	char *folder;
	GDir *names; /* of `folder`, while it is being read */
};

JitIds *jit_ids_new(const char *perf_cache)
{
	JitIds *ids = g_new(JitIds, 1);
	*ids = (JitIds){.perf_cache = g_strdup(perf_cache),
	                .known_lock = PTHREAD_MUTEX_INITIALIZER,
	                .search_lock = PTHREAD_MUTEX_INITIALIZER};
	return ids;
}

void jit_ids_free(JitIds *ids)
{
	flat_table_done(&ids->known);
	g_clear_pointer(&ids->names, g_dir_close);
	g_free(ids->folder);
	g_free(ids->perf_cache);
	g_free(ids);
}

bool jit_ids_contain(JitIds *ids, const BuildId *id)
{
	LOCK_SCOPE(&ids->known_lock);
	return flat_table_get(&ids->known, XXH3_64bits(id->bytes, id->size)) != FLAT_NONE;
}

static void remember(JitIds *ids, const BuildId *id)
{
	LOCK_SCOPE(&ids->known_lock);
	if (ids->known.count >= IDS_MAX)
		flat_table_done(&ids->known);
	flat_table_intern(&ids->known, XXH3_64bits(id->bytes, id->size), 0);
}

/* Follows .build-id/ab/cdef... -> ../../FOLDER/jitted-PID-N.so/ID, and starts to read FOLDER. */
static void question(JitIds *ids, BuildId *suspect)
{
	g_autofree char *link = perf_cache_link(ids->perf_cache, suspect);
	g_autofree char *target = g_file_read_link(link, NULL);
	if (!target)
		return;
	bool is_known = jit_ids_contain(ids, suspect);
	*suspect = (BuildId){0};
	if (is_known || !g_str_has_prefix(target, "../../"))
		return;
	g_autofree char *file = g_path_get_dirname(target + strlen("../.."));
	if (!perf_path_is_jitted(file))
		return;
	g_free(ids->folder);
	ids->folder = g_path_get_dirname(file);
	ids->names = g_dir_open(ids->folder, 0, NULL);
}

static void read_file(JitIds *ids, const char *name)
{
	g_autofree char *path = g_build_filename(ids->folder, name, NULL);
	ElfIdentity identity;
	if (elf_identity_of_path(&identity, path) && identity.id.size > 0)
		remember(ids, &identity.id);
}

static void read_some_files(JitIds *ids)
{
	for (int i = 0; ids->names && i < FILES_PER_CALL; i++) {
		const char *name = g_dir_read_name(ids->names);
		if (!name)
			g_clear_pointer(&ids->names, g_dir_close);
		else if (perf_path_is_jitted(name))
			read_file(ids, name);
	}
}

JitAnswer jit_ids_examine(JitIds *ids, const BuildId *id)
{
	LOCK_SCOPE(&ids->search_lock);
	if (!ids->names && build_id_equal(&ids->suspects[ids->newest], id))
		return jit_ids_contain(ids, id) ? JIT_YES : JIT_NO;
	for (int i = 0; i < SUSPECTS && !ids->names; i++) {
		if (ids->suspects[i].size > 0)
			question(ids, &ids->suspects[i]);
	}
	read_some_files(ids);
	if (jit_ids_contain(ids, id))
		return JIT_YES;
	if (ids->names)
		return JIT_ASK_AGAIN;
	ids->newest = (ids->newest + 1) % SUSPECTS;
	ids->suspects[ids->newest] = *id;
	return JIT_NO;
}
