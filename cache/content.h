/* Whether a file is fit to be a given artifact, and how good a copy it is. */
#pragma once

#include "cache/store.h"

/* A copy's rank is the sum of these, so the higher is the better. */
enum {
	RANK_CODE = 1,
	RANK_SYMBOLS = 2,
	RANK_DWARF = 4,
};

/* Fails with DBG_ERROR_INVALID, saying what the file is instead. */
bool content_check(int fd, const BuildId *id, ArtifactKind kind, unsigned *rank, GError **error);

/* Whether text starts as /proc/kallsyms does. */
bool content_is_kallsyms(const char *head, size_t size);
