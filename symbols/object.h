/* One program, library, kernel or JIT map, opened for naming addresses and for unwinding.
 *
 * Addresses are the object's own, as its symbols have them. Indexes are built on first use and kept
 * in the cache. Every function may be called from any thread, and results last as long as the
 * object. Missing or damaged files are no error: they give fewer names, and a note. */
#pragma once

#include "symbols/indexes.h"
#include "symbols/segments.h"
#include "symbols/unwind_rule.h"

typedef struct Object Object;

/* Locates the files, and opens no DWARF. The locator and the query's strings must outlive it. */
Object *object_open(const Locator *locator, const ObjectQuery *query);
void object_close(Object *object);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Object, object_close)

const ObjectFiles *object_files(const Object *object);

/* Starts loading or building indexes in the background; object_wait blocks until they are there. */
void object_prepare(Object *object, IndexSet indexes);
void object_wait(Object *object, IndexSet indexes);
bool object_is_ready(Object *object, IndexSet indexes);

/* Overwrites `resolution`, which starts zeroed and can be reused. */
void object_resolve(Object *object, uint64_t address, IndexSet indexes, Resolution *resolution);

/* Turns a run-time address into the object's own. False if the object has no files, or they do not
 * fit the map. */
bool object_address(const Object *object, const MapExtent *map, uint64_t ip, uint64_t *address);

/* How to leave the frame at an address; NULL if the object does not say. For a caller, the address
 * is the return address less one. */
const UnwindRule *object_unwind_rule(Object *object, uint64_t address, bool is_caller);

/* The instructions at an address, and their ELF machine; NULL without the executable. */
const uint8_t *object_code(Object *object, uint64_t address, uint64_t size, uint16_t *machine);

/* What went wrong with the object's files, as one sentence; NULL if nothing did. */
const char *object_note(Object *object);
