/* One program, library, kernel or JIT map, opened for naming addresses.
 *
 * Addresses are the object's own, as its symbols have them. Indexes are built on first use and kept
 * in the cache. Every function may be called from any thread, and results last as long as the
 * object. Missing or damaged files are no error: they give fewer names, and a note. */
#pragma once

#include "base/vector.h"
#include "symbols/locator.h"

typedef struct Object Object;

typedef enum {
	INDEX_FRAMES = 1, /* symbols and inlined calls */
	INDEX_LINES = 2,
} IndexSet;

typedef struct {
	const char *name; /* as the linker has it; NULL if unknown */
	const char *file; /* NULL if unknown or not asked for */
	uint32_t line;    /* where this function is at: for all but the innermost, the inlined call */
	uint32_t discriminator;
} SourceFrame;

typedef struct {
	/* Innermost first. All but the last are inlined; the last, always there, is the symbol. */
	VECTOR(SourceFrame) frames;
	uint64_t symbol_start, symbol_size;
	const char
	    *dwarf_name; /* DWARF's name for the last frame, which for a clone is the original's */
} Resolution;

/* Locates the files, and opens no DWARF. The locator must outlive the object. */
Object *object_open(const Locator *locator, const ObjectQuery *query);
void object_close(Object *object);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Object, object_close)

const ObjectFiles *object_files(const Object *object);

/* Starts loading or building indexes in the background; object_wait blocks until they are there. */
void object_prepare(Object *object, IndexSet indexes);
void object_wait(Object *object, IndexSet indexes);

/* Overwrites `resolution`, which starts zeroed and can be reused. Lines need INDEX_LINES. */
void object_resolve(Object *object, uint64_t address, IndexSet indexes, Resolution *resolution);
void resolution_done(Resolution *resolution);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Resolution, resolution_done)

/* The instructions at an address, and their ELF machine; NULL without the executable. */
const uint8_t *object_code(Object *object, uint64_t address, uint64_t size, uint16_t *machine);

/* What went wrong with the object's files, as one sentence; NULL if nothing did. */
const char *object_note(Object *object);

/* The work that this process has done, for --stats. */
typedef struct {
	uint64_t indexes_built, indexes_loaded, sections_inflated;
} SymbolStats;

SymbolStats symbol_stats(void);
