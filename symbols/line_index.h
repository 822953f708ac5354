/* Builds the index of source lines, unit by unit on all cores. */
#pragma once

#include "symbols/dwarf_file.h"
#include "symbols/records.h"

/* Adds LineRecords to an unfinished index. The file needs SECTIONS_UNITS and SECTIONS_LINES. */
void line_index_build(DwarfFile *file, Index *index);
