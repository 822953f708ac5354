/* An object's DWARF, with its dwz alternate and split units, as units that several
 * threads can read at once. Each uses a lane of its own, as parallel_for numbers them. */
#pragma once

#include "symbols/split_unit.h"

#include <stdatomic.h>

typedef struct DwarfFile DwarfFile;

/* What readers found wrong. They go on with the rest. */
typedef struct {
	atomic_bool damaged;
	atomic_bool corrupt; /* a checksum failed, so what they did read may be wrong too */
	atomic_bool lacks_split_units;
} DwarfFaults;

typedef struct {
	const char *path;
	const char *alternate; /* if NULL, what the dwz file would hold reads as missing */
	const Cache *cache;    /* these two are as in SplitPlaces */
	const ObjectQuery *query;
} DwarfPaths;

DwarfFile *dwarf_file_open(const DwarfPaths *paths, SectionSet sections, GError **error);
void dwarf_file_free(DwarfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DwarfFile, dwarf_file_free)

/* Calls `read_unit`, on all cores, with the top DIE and the number of each unit that can hold code.
 * The DIEs below the top one may be freed afterwards, so only the first pass may read them. */
typedef void UnitReader(Dwarf_Die *die, uint32_t unit, unsigned lane, void *data);
void dwarf_file_read_units(DwarfFile *file, UnitReader *read_unit, void *data);

/* False if the skeleton's unit is not to be had. Close it before the lane's next unit. */
bool dwarf_file_open_split(DwarfFile *file, unsigned lane, Dwarf_Die *skeleton, SplitUnit *unit);

/* A quick look, which inflates nothing. False for NULL. */
bool dwarf_may_be_split(const char *path);

/* Calls `visit` for each of the file's split units that is to be had, on one thread at a time. */
typedef void SplitVisitor(const SplitUnit *unit, void *data);
void dwarf_each_split_unit(const DwarfPaths *paths, SplitVisitor *visit, void *data);

/* Frees all that libdw has cached for the lane, which ends the life of its DIEs and tables. */
void dwarf_file_recycle(DwarfFile *file, unsigned lane);

/* Appends a DIE's address ranges, less those of code that the linker discarded. */
void dwarf_file_add_ranges(const DwarfFile *file, Dwarf_Die *die, uint32_t record, Ranges *ranges);
void dwarf_file_add_range(const DwarfFile *file, Range range, Ranges *ranges);

DwarfFaults *dwarf_file_faults(DwarfFile *file);
