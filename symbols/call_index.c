#include "symbols/call_index.h"

#include "base/parallel.h"
#include "symbols/dwarf_names.h"

#include <dwarf.h>

/* Deeper DIEs are taken for damage. Compilers stop inlining long before. */
enum {
	MAX_DEPTH = 4096
};

/* One lane's state. The vectors hold the current unit. */
typedef struct {
	DwarfFile *file;
	Namer namer;
	bool scoped;
	VECTOR(CallRecord) calls;
	Ranges ranges;
	VECTOR(uint32_t) callers; /* for each open DIE, the record that its children are inlined into */
} Walker;

/* Gathered in one pass, since each dwarf_attr call would decode the DIE from its start. */
typedef struct {
	Dwarf_Attribute low, high, origin;
	Dwarf_Word file, line;
	bool has_ranges;
} CallAttributes;

static int note_attribute(Dwarf_Attribute *attribute, void *data)
{
	CallAttributes *call = data;
	switch (attribute->code) {
	case DW_AT_declaration:
		return DWARF_CB_ABORT;
	case DW_AT_low_pc:
		call->low = *attribute;
		break;
	case DW_AT_high_pc:
		call->high = *attribute;
		break;
	case DW_AT_ranges:
		call->has_ranges = true;
		break;
	case DW_AT_abstract_origin:
		call->origin = *attribute;
		break;
	case DW_AT_call_file:
		dwarf_formudata(attribute, &call->file);
		break;
	case DW_AT_call_line:
		dwarf_formudata(attribute, &call->line);
		break;
	default:
		break;
	}
	return DWARF_CB_OK;
}

static void add_ranges(Walker *walker, Dwarf_Die *die, CallAttributes *call)
{
	Range range = {.record = walker->calls.count};
	Dwarf_Word size;
	if (call->has_ranges) {
		dwarf_file_add_ranges(walker->file, die, range.record, &walker->ranges);
	} else if (call->low.code && call->high.code && dwarf_formaddr(&call->low, &range.start) == 0) {
		if (dwarf_formaddr(&call->high, &range.end) != 0 &&
		    dwarf_formudata(&call->high, &size) == 0)
			range.end = range.start + size;
		dwarf_file_add_range(walker->file, range, &walker->ranges);
	}
}

/* Returns the new record, or NO_RECORD for a function without code. */
static uint32_t add_call(Walker *walker, Dwarf_Die *die, uint32_t caller)
{
	CallAttributes call = {.file = NO_RECORD};
	dwarf_getattrs(die, note_attribute, &call, 0);
	size_t ranges_before = walker->ranges.count;
	add_ranges(walker, die, &call);
	/* An inlined call whose own code is gone may still have some in the calls within it. */
	if (walker->ranges.count == ranges_before && caller == NO_RECORD)
		return NO_RECORD;

	Dwarf_Die origin;
	bool has_origin = call.origin.code && dwarf_formref_die(&call.origin, &origin);
	uint32_t name = namer_name(&walker->namer, has_origin ? &origin : die, walker->scoped);
	vector_push(&walker->calls, (CallRecord){caller, name, call.file, call.line});
	return walker->calls.count - 1;
}

/* Indexes one DIE. Returns whether there may be code among its children, and updates `caller` for
 * them. Types count, since lambdas and the methods of local classes are defined inside theirs. */
static bool visit(Walker *walker, Dwarf_Die *die, uint32_t *caller)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		*caller = add_call(walker, die, NO_RECORD);
		return true;
	case DW_TAG_inlined_subroutine:
		if (*caller != NO_RECORD)
			*caller = add_call(walker, die, *caller);
		return *caller != NO_RECORD;
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
		return true;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return walker->scoped;
	default:
		return false;
	}
}

/* Reads each DIE once, in file order. Asking for a parent's sibling would scan its children again,
 * so the walk steps over their terminator instead, whose address dwarf_siblingof reports. */
static bool walk_unit(Walker *walker, Dwarf_Die *unit, const uint8_t *end)
{
	Dwarf_Die die, next;
	int status = dwarf_child(unit, &die);
	if (status != 0)
		return status > 0;
	walker->callers.count = 0;
	vector_push(&walker->callers, NO_RECORD);
	for (;; die = next) {
		uint32_t caller = vector_last(&walker->callers);
		if (visit(walker, &die, &caller) && dwarf_child(&die, &next) == 0) {
			vector_push(&walker->callers, caller);
			if (walker->callers.count > MAX_DEPTH)
				return false;
			continue;
		}
		status = dwarf_siblingof(&die, &next);
		if (status < 0)
			return false;
		if (status == 0)
			continue;
		uint8_t *at = next.addr;
		for (; at && at < end && *at == 0 && walker->callers.count > 0; at++)
			walker->callers.count--;
		if (!at || at >= end || walker->callers.count == 0)
			return true;
		next = (Dwarf_Die){.addr = at, .cu = unit->cu};
	}
}

/* NULL if the unit claims to run past its section. */
static const uint8_t *unit_end(Dwarf_Die *unit)
{
	Dwarf_Off offset = dwarf_dieoffset(unit), next;
	Dwarf *dwarf = dwarf_cu_getdwarf(unit->cu);
	Dwarf_Die last;
	if (dwarf_nextcu(dwarf, offset - dwarf_cuoffset(unit), &next, NULL, NULL, NULL, NULL) != 0 ||
	    !dwarf_offdie(dwarf, next - 1, &last))
		return NULL;
	return (const uint8_t *)unit->addr + (next - offset);
}

/* Names in Go and Ada hold their scopes already. */
static bool has_scopes(int language)
{
	return language != DW_LANG_Ada83 && language != DW_LANG_Ada95 && language != DW_LANG_C89 &&
	       language != DW_LANG_C && language != DW_LANG_C99 && language != DW_LANG_C11 &&
	       language != DW_LANG_Go && language != DW_LANG_Mips_Assembler;
}

static void add_unit(Walker *walker, Dwarf_Die *die, uint32_t unit)
{
	walker->scoped = has_scopes(dwarf_srclang(die));
	walker->calls.count = walker->ranges.count = 0;
	const uint8_t *end = unit_end(die);
	if (end && walk_unit(walker, die, end))
		index_add_unit(walker->namer.index, unit, &walker->ranges, walker->calls.items,
		               walker->calls.count);
	else
		dwarf_file_faults(walker->file)->damaged = true;
}

static void index_unit(Dwarf_Die *die, uint32_t unit, unsigned lane, void *data)
{
	Walker *walker = (Walker *)data + lane;
	/* Under LTO, the units that describe the source have no code. */
	if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
		return;
	g_auto(SplitUnit) split = {0};
	if (!is_skeleton(die)) {
		add_unit(walker, die, unit);
		namer_trim(&walker->namer);
	} else if (dwarf_file_open_split(walker->file, lane, die, &split)) {
		add_unit(walker, &split.die, unit);
		/* It knows names by their addresses, which the next file may reuse. */
		namer_done(&walker->namer);
	}
}

void call_index_build(DwarfFile *file, Index *index)
{
	g_autofree Walker *walkers = g_new(Walker, parallel_width());
	for (unsigned lane = 0; lane < parallel_width(); lane++)
		walkers[lane] = (Walker){.file = file, .namer.index = index};
	dwarf_file_read_units(file, index_unit, walkers);
	for (unsigned lane = 0; lane < parallel_width(); lane++) {
		namer_done(&walkers[lane].namer);
		vector_done(&walkers[lane].calls);
		vector_done(&walkers[lane].ranges);
		vector_done(&walkers[lane].callers);
	}
}
