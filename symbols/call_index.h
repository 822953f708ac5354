/* Builds the index of functions and the calls inlined into them, unit by unit on all cores. */
#pragma once

#include "symbols/dwarf_file.h"
#include "symbols/records.h"

/* Adds CallRecords to an unfinished index. The file needs SECTIONS_UNITS. */
void call_index_build(DwarfFile *file, Index *index);
