/* What is known of a cached file beyond its bytes. It is kept beside the file, so that it survives
 * the index and travels with a copy of the folder. Losing it loses only these details. */
#pragma once

#include "cache/cache.h"

typedef struct {
	char *name;     /* may be NULL; for a source file, its canonical path */
	char **headers; /* never NULL */
	/* The file has one of these, if any is listed: info is written before a file is replaced, so it
	 * must hold for the old one too. Never NULL. */
	char **checksums;
} FileInfo;

void file_info_read(FileInfo *info, const char *file_path);
void file_info_done(FileInfo *info);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FileInfo, file_info_done)

/* Whether a file may have this checksum, which is NULL for one that could not be read. */
bool file_info_allows(const FileInfo *info, const char *checksum);

/* Needs the entry's lock. */
bool file_info_write(const FileInfo *info, const char *file_path, GError **error);

/* Of the whole file, or of its first `size` bytes, as hex digits; NULL if it cannot be read. */
char *file_checksum(int fd, GError **error);
char *file_checksum_up_to(int fd, off_t size, GError **error);

/* Opens a file for looking after it, which does not count as a use. -1 sets errno. */
int open_unnoticed(const char *path);
