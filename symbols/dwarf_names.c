#include "symbols/dwarf_names.h"

#include <dwarf.h>

/* Real chains have three links, and real scopes nest a dozen deep. These end cycles. */
enum {
	MAX_LINKS = 16,
	MAX_SCOPES = 64
};
enum {
	CACHE_ENTRIES = 1 << 15
};

/* What a DIE says, together with those that it refers to for its description. */
typedef struct {
	const char *name, *linkage_name;
	Dwarf_Die declaration; /* the last of them */
	Dwarf_Attribute link;
} Description;

static int note_attribute(Dwarf_Attribute *attribute, void *data)
{
	Description *description = data;
	switch (attribute->code) {
	case DW_AT_name:
		if (!description->name)
			description->name = dwarf_formstring(attribute);
		break;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		if (!description->linkage_name)
			description->linkage_name = dwarf_formstring(attribute);
		break;
	case DW_AT_abstract_origin:
	case DW_AT_specification:
	case DW_AT_signature:
		description->link = *attribute;
		break;
	default:
		break;
	}
	return DWARF_CB_OK;
}

static Description describe(const Dwarf_Die *die, bool stop_at_linkage_name)
{
	Description description = {.declaration = *die};
	for (int links = 0; links < MAX_LINKS; links++) {
		Dwarf_Die next;
		description.link.code = 0;
		dwarf_getattrs(&description.declaration, note_attribute, &description, 0);
		if ((stop_at_linkage_name && description.linkage_name) || !description.link.code ||
		    !dwarf_formref_die(&description.link, &next))
			break;
		description.declaration = next;
	}
	return description;
}

/* Those children of `parent` that have children of their own, in order. DIEs have no parent links,
 * and without this list each search would step through a whole unit. */
static const DieExtent *list_children(Namer *namer, Dwarf_Die *parent, size_t *count)
{
	uint32_t run =
	    flat_table_intern(&namer->children_of, (uintptr_t)parent->addr, namer->run_starts.count);
	if (run == namer->run_starts.count) {
		vector_push(&namer->run_starts, namer->children.count);
		Dwarf_Die child, next;
		for (int status = dwarf_child(parent, &child); status == 0; child = next) {
			next.addr = NULL;
			status = dwarf_siblingof(&child, &next);
			if (dwarf_haschildren(&child) > 0)
				vector_push(&namer->children,
				            (DieExtent){child.addr, status < 0 ? NULL : next.addr});
		}
	}
	size_t start = namer->run_starts.items[run];
	size_t end = run + 1 < namer->run_starts.count ? namer->run_starts.items[run + 1]
	                                               : namer->children.count;
	*count = end - start;
	return *count ? namer->children.items + start : NULL;
}

static int compare_die_to_extent(const void *address, const void *element)
{
	const DieExtent *extent = element;
	if ((const uint8_t *)address <= extent->start)
		return -1;
	return extent->end && (const uint8_t *)address >= extent->end;
}

static bool names_a_scope(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_module;
}

static bool find_scope(Namer *namer, Dwarf_Die *die, Dwarf_Die *scope)
{
	bool found = false;
	Dwarf_Die parent;
	if (!dwarf_diecu(die, &parent, NULL, NULL))
		return false;
	for (int depth = 0; depth < MAX_SCOPES; depth++) {
		size_t count;
		const DieExtent *children = list_children(namer, &parent, &count);
		const DieExtent *holder =
		    count ? bsearch(die->addr, children, count, sizeof *children, compare_die_to_extent)
		          : NULL;
		if (!holder)
			break;
		parent = (Dwarf_Die){.addr = holder->start, .cu = die->cu};
		if (names_a_scope(dwarf_tag(&parent))) {
			*scope = parent;
			found = true;
		}
	}
	return found;
}

static void append_scopes(Namer *namer, Description *inner, int depth, GString *out)
{
	Dwarf_Die scope;
	if (depth == MAX_SCOPES || !find_scope(namer, &inner->declaration, &scope))
		return;
	Description outer = describe(&scope, false);
	append_scopes(namer, &outer, depth + 1, out);
	if (outer.name)
		g_string_append(out, outer.name);
	else if (dwarf_tag(&scope) == DW_TAG_namespace)
		g_string_append(out, "(anonymous namespace)");
	else if (inner->name && g_str_has_prefix(inner->name, "operator()"))
		g_string_append(out, "{lambda}");
	else
		g_string_append(out, "{unnamed type}");
	g_string_append(out, "::");
}

/* The linker has merged equal strings, so most are met many times at one address. */
static uint32_t add_string(Namer *namer, const char *text)
{
	uint32_t offset = flat_table_get(&namer->by_string, (uintptr_t)text);
	if (offset == FLAT_NONE)
		offset = flat_table_intern(&namer->by_string, (uintptr_t)text,
		                           index_add_string(namer->index, text));
	return offset;
}

static uint32_t make_name(Namer *namer, Dwarf_Die *function, bool scoped)
{
	Description description = describe(function, true);
	if (description.linkage_name || !description.name || !scoped)
		return add_string(namer,
		                  description.linkage_name ? description.linkage_name : description.name);
	g_autoptr(GString) name = g_string_new(NULL);
	append_scopes(namer, &description, 0, name);
	return index_add_string(namer->index, g_string_append(name, description.name)->str);
}

uint32_t namer_name(Namer *namer, Dwarf_Die *function, bool scoped)
{
	uintptr_t key = (uintptr_t)function->addr;
	uint32_t name = flat_table_get(&namer->by_die, key);
	if (name == FLAT_NONE)
		name = flat_table_intern(&namer->by_die, key, make_name(namer, function, scoped));
	return name;
}

static void forget_children(Namer *namer)
{
	flat_table_done(&namer->children_of);
	vector_done(&namer->children);
	vector_done(&namer->run_starts);
}

void namer_trim(Namer *namer)
{
	if (namer->by_die.count > CACHE_ENTRIES)
		flat_table_done(&namer->by_die);
	if (namer->children.count > 8 * CACHE_ENTRIES)
		forget_children(namer);
}

void namer_done(Namer *namer)
{
	flat_table_done(&namer->by_die);
	flat_table_done(&namer->by_string);
	forget_children(namer);
}
