/* Split DWARF: from a skeleton unit to the real one, in a .dwo file. */
#pragma once

#include "symbols/debug_image.h"
#include "symbols/locator.h"

/* Where .dwo files may be, apart from where the compiler left them. */
typedef struct {
	const char *folder;       /* the debug file's */
	const Cache *cache;       /* may be NULL */
	const ObjectQuery *query; /* names the recording whose bundle may have brought them */
} SplitPlaces;

/* Starts zeroed. */
typedef struct {
	Dwarf_Die die;
	char *path;
	char *stored_name; /* for cache_recording_path(); NULL outside a recording */
	Dwarf *holder;     /* private */
} SplitUnit;

bool is_skeleton(Dwarf_Die *unit);

/* False if no file has the unit. `image` is the skeleton's, and a lane has one unit open at most.
 */
bool split_unit_open(SplitUnit *unit, Dwarf_Die *skeleton, const SplitPlaces *places,
                     DebugImage *image, unsigned lane);
void split_unit_close(SplitUnit *unit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SplitUnit, split_unit_close)
