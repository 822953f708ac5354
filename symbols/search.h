/* One query's search, as the parts of the locator share it. Private to symbols/locator*.c. */
#pragma once

#include "base/elf_identity.h"
#include "symbols/locator.h"

struct Locator {
	Cache *cache;
	char *symfs, *buildid_dir, *kallsyms, *vmlinux;
	char *client_cache;
};

typedef struct {
	const Locator *locator;
	const ObjectQuery *query;
	ObjectFiles *files;
	BuildId id;                        /* what a file must have */
	ElfIdentity executable, debuginfo; /* of the files taken so far */
} Search;

/* A file in the folder that perf's build-id cache has for an id. */
char *search_perf_cache_path(const Search *search, const BuildId *id, const char *name);

/* Where the cache would keep this recording's copy of the object; NULL if it cannot have one. */
char *search_stored_path(const Search *search, const char *suffix);

/* Sets files->problem, unless there is one already. */
void search_complain(Search *search, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* These fill in files->symbol_list. */
void search_kallsyms(Search *search);
void search_jit_map(Search *search);
