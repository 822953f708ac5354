/* Names for functions' DIEs, as strings of an index.
 *
 * A name is the linkage name. GCC gives none to static functions and lambdas, so theirs is put
 * together from the scopes around the declaration, which keeps a::run and b::run apart. One namer
 * serves one libdw handle. */
#pragma once

#include "base/flat_table.h"
#include "symbols/index.h"

#include <elfutils/libdw.h>

/* The bytes of a DIE and its descendants. */
typedef struct {
	uint8_t *start, *end;
} DieExtent;

/* Starts zeroed, but for `index`. The rest are caches, keyed by addresses within the DWARF. */
typedef struct {
	Index *index;
	FlatTable by_die, by_string;
	FlatTable children_of; /* leads to a run of `children` */
	VECTOR(DieExtent) children;
	VECTOR(size_t) run_starts;
} Namer;

/* 0 if the DIE has no name. `scoped` is false for languages such as C, where it saves the search.
 */
uint32_t namer_name(Namer *namer, Dwarf_Die *function, bool scoped);

/* Call between units: it keeps the caches small. */
void namer_trim(Namer *namer);
void namer_done(Namer *namer);
