#include "cache/info.h"

#include "base/file.h"
#include "cache/entry.h"
#include "cache/layout.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

enum {
	BLOCK_SIZE = 64 << 10 /* malloc would map a larger one afresh each time */
};

/* A key file with one group for each file that it describes. */
typedef struct {
	char *path;
	char *group;
	GKeyFile *keys;
} InfoFile;

static InfoFile info_file_load(const char *file_path)
{
	g_autofree char *folder = g_path_get_dirname(file_path);
	InfoFile file = {.group = g_path_get_basename(file_path), .keys = g_key_file_new()};
	/* An id can have thousands of sources, so each has a file of its own. */
	ArtifactKind kind;
	bool shared = entry_file_kind(file.group, &kind) && kind != ARTIFACT_SOURCE;
	file.path = g_strconcat(folder, "/" INFO_FILE, shared ? NULL : "-", file.group, NULL);
	g_key_file_load_from_file(file.keys, file.path, G_KEY_FILE_NONE, NULL);
	return file;
}

static void info_file_done(InfoFile *file)
{
	g_free(file->path);
	g_free(file->group);
	g_key_file_unref(file->keys);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(InfoFile, info_file_done)

/* Key files hold UTF-8 and paths hold any bytes, so values are percent-encoded. */
static void set_list(InfoFile *file, const char *key, char *const *items)
{
	g_autoptr(GString) value = g_string_new(NULL);
	for (; *items; items++) {
		g_string_append_uri_escaped(value, *items, "/:+,=@[]", FALSE);
		g_string_append(value, items[1] ? ";" : "");
	}
	g_key_file_set_value(file->keys, file->group, key, value->str);
}

static char **get_list(const InfoFile *file, const char *key)
{
	g_autofree char *value = g_key_file_get_value(file->keys, file->group, key, NULL);
	g_auto(GStrv) items = g_strsplit(value ? value : "", ";", -1);
	g_autoptr(GStrvBuilder) decoded = g_strv_builder_new();
	for (char **item = items; *item; item++) {
		g_autofree char *text = g_uri_unescape_string(*item, NULL);
		if (text)
			g_strv_builder_add(decoded, text);
	}
	return g_strv_builder_end(decoded);
}

void file_info_read(FileInfo *info, const char *file_path)
{
	g_auto(InfoFile) file = info_file_load(file_path);
	g_auto(GStrv) names = get_list(&file, "name");
	*info = (FileInfo){g_strdup(names[0]), get_list(&file, "headers"), get_list(&file, "xxh3")};
}

void file_info_done(FileInfo *info)
{
	g_free(info->name);
	g_strfreev(info->headers);
	g_strfreev(info->checksums);
	*info = (FileInfo){0};
}

bool file_info_allows(const FileInfo *info, const char *checksum)
{
	return checksum &&
	       (!info->checksums[0] || g_strv_contains((const char *const *)info->checksums, checksum));
}

bool file_info_write(const FileInfo *info, const char *file_path, GError **error)
{
	g_auto(InfoFile) file = info_file_load(file_path);
	set_list(&file, "name", (char *[]){info->name, NULL});
	set_list(&file, "headers", info->headers);
	set_list(&file, "xxh3", info->checksums);
	size_t size;
	g_autofree char *text = g_key_file_to_data(file.keys, &size, NULL);

	/* Not g_file_set_contents, which waits for the disk whenever it replaces a file. */
	g_autofree char *fresh = g_strconcat(file.path, ".new", NULL);
	AUTO_CLOSE int fd = open(fresh, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (fd >= 0 && file_write_all(fd, text, size) && rename(fresh, file.path) == 0)
		return true;
	error_set_from_errno(error, "cannot write %s", file.path);
	unlink(fresh);
	return false;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(XXH3_state_t, XXH3_freeState)

char *file_checksum(int fd, GError **error)
{
	return file_checksum_up_to(fd, INT64_MAX, error);
}

char *file_checksum_up_to(int fd, off_t size, GError **error)
{
	g_autofree char *block = g_malloc(BLOCK_SIZE);
	g_autoptr(XXH3_state_t) state = XXH3_createState();
	XXH3_64bits_reset(state);
	ssize_t got;
	for (off_t at = 0; (got = pread(fd, block, MIN(BLOCK_SIZE, size - at), at)) > 0; at += got)
		XXH3_64bits_update(state, block, got);
	if (got == 0)
		return g_strdup_printf("%016" PRIx64, XXH3_64bits_digest(state));
	error_set_from_errno(error, "cannot read the file");
	return NULL;
}

int open_unnoticed(const char *path)
{
	int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
	int fd = open(path, flags | O_NOATIME);
	return fd < 0 && errno == EPERM ? open(path, flags) : fd;
}
