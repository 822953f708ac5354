#include "proxy/miss_log.h"

#include "base/file.h"
#include "base/parallel.h"

#include <fcntl.h>
#include <string.h>

enum {
	SIZE_MAX_BYTES = 16 << 20
};

struct MissLog {
	char *path;
	int fd;
	pthread_mutex_t lock;
	GPtrArray *lines;
	GHashTable *seen;
	size_t size;
	int write_error;
};

MissLog *miss_log_open(const char *path, GError **error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
	if (fd < 0) {
		error_set_from_errno(error, "cannot write %s", path);
		return NULL;
	}
	MissLog *log = g_new(MissLog, 1);
	*log = (MissLog){.path = g_strdup(path),
	                 .fd = fd,
	                 .lock = PTHREAD_MUTEX_INITIALIZER,
	                 .lines = g_ptr_array_new_with_free_func(g_free),
	                 .seen = g_hash_table_new(g_str_hash, g_str_equal)};
	return log;
}

static void write_line(MissLog *log, const char *line)
{
	if (!file_write_all(log->fd, line, strlen(line)))
		log->write_error = errno;
}

void miss_log_add(MissLog *log, const CacheKey *key)
{
	for (const char *at = key->source; at && *at; at++) {
		if (g_ascii_iscntrl(*at))
			return;
	}
	g_autofree char *line =
	    g_strdup_printf("%s %s%s%s\n", build_id_hex(&key->id).text, artifact_kind_name(key->kind),
	                    key->source ? " " : "", key->source ?: "");
	LOCK_SCOPE(&log->lock);
	if (log->size > SIZE_MAX_BYTES || g_hash_table_contains(log->seen, line))
		return;
	write_line(log, line);
	log->size += strlen(line);
	g_hash_table_add(log->seen, line);
	g_ptr_array_add(log->lines, g_steal_pointer(&line));
}

bool miss_log_finish(MissLog *log, JitIds *jit, GError **error)
{
	g_autoptr(GString) kept = g_string_new(NULL);
	for (guint i = 0; i < log->lines->len; i++) {
		const char *line = log->lines->pdata[i];
		BuildId id;
		if (build_id_parse(&id, line, strcspn(line, " ")) && !jit_ids_contain(jit, &id))
			g_string_append(kept, line);
	}
	if (kept->len < log->size && ftruncate(log->fd, 0) == 0)
		write_line(log, kept->str);
	if (log->write_error)
		return fail(error, DBG_ERROR_FAILED, "cannot write %s: %s", log->path,
		            g_strerror(log->write_error));
	return log->size <= SIZE_MAX_BYTES ||
	       fail(error, DBG_ERROR_FAILED, "%s reached its limit of %d MiB, and lacks later misses",
	            log->path, SIZE_MAX_BYTES >> 20);
}

void miss_log_free(MissLog *log)
{
	if (!log)
		return;
	fd_close(&log->fd);
	g_hash_table_unref(log->seen);
	g_ptr_array_unref(log->lines);
	g_free(log->path);
	g_free(log);
}
