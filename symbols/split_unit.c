/* libdw opens a .dwo file only by the name that a skeleton gives. To choose the place ourselves, we
 * hand it a stand-in skeleton with the real one's id and bases, and an absolute path. */
#include "symbols/split_unit.h"

#include <dwarf.h>
#include <inttypes.h>

/* The GNU form of DWARF 4, which libdw joins to a split unit of any version. */
typedef struct __attribute__((packed)) {
	uint32_t length;
	uint16_t version;
	uint32_t abbreviations;
	uint8_t address_size;
	uint8_t code;
	uint64_t id;
	uint32_t address_base, ranges_base;
	char rest[sizeof(uint64_t) + PATH_MAX]; /* the lowest address, then the path */
} StandIn;

#define GNU_ATTRIBUTE(name) ((name) % 128 + 128), ((name) / 128)

/* clang-format off */
static const uint8_t abbreviation[] = {
	1, DW_TAG_compile_unit, DW_CHILDREN_no,
	GNU_ATTRIBUTE(DW_AT_GNU_dwo_id), DW_FORM_data8,
	GNU_ATTRIBUTE(DW_AT_GNU_addr_base), DW_FORM_data4,
	GNU_ATTRIBUTE(DW_AT_GNU_ranges_base), DW_FORM_data4,
	DW_AT_low_pc, DW_FORM_addr,
	GNU_ATTRIBUTE(DW_AT_GNU_dwo_name), DW_FORM_string,
	0, 0, 0};
/* clang-format on */

/* Under the standard's name, or else GNU's earlier one. */
static Dwarf_Attribute *find(Dwarf_Die *die, unsigned name, unsigned gnu_name, Dwarf_Attribute *out)
{
	return dwarf_attr(die, name, out) ?: dwarf_attr(die, gnu_name, out);
}

static const char *file_name(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(find(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
}

bool is_skeleton(Dwarf_Die *unit)
{
	return file_name(unit);
}

/* Fills in all but the path and the length. */
static bool copy_skeleton(Dwarf_Die *skeleton, StandIn *copy)
{
	Dwarf_Attribute attribute;
	Dwarf_Word id = 0, address_base = 0, ranges_base = 0, low = 0;
	uint8_t size = 0;
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, &size, NULL);
	dwarf_formudata(find(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &attribute),
	                &address_base);
	dwarf_formudata(dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute), &ranges_base);
	dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &attribute), &low);
	*copy = (StandIn){.version = 4,
	                  .address_size = size,
	                  .code = 1,
	                  .id = id,
	                  .address_base = address_base,
	                  .ranges_base = ranges_base};
	uint32_t narrow = low;
	memcpy(copy->rest, size == sizeof low ? (void *)&low : &narrow,
	       size == sizeof low ? sizeof low : sizeof narrow);
	return (size == sizeof low || size == sizeof narrow) &&
	       (address_base | ranges_base) <= UINT32_MAX;
}

static bool open_at(SplitUnit *unit, StandIn *stand_in, const char *path, DebugImage *image,
                    unsigned lane)
{
	/* libdw opens it without looking first, and a FIFO would hang it. */
	if (!path || strlen(path) >= PATH_MAX || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return false;
	size_t size = stpcpy(stand_in->rest + stand_in->address_size, path) + 1 - (char *)stand_in;
	stand_in->length = size - sizeof stand_in->length;
	unit->holder = debug_image_open_with_unit(
	    image, lane, (struct iovec){(void *)abbreviation, sizeof abbreviation},
	    (struct iovec){stand_in, size});
	if (dwarf_get_units(unit->holder, NULL, &(Dwarf_CU *){NULL}, NULL, NULL, NULL, &unit->die) ==
	        0 &&
	    unit->die.addr)
		return true;
	g_clear_pointer(&unit->holder, debug_image_close);
	return false;
}

bool split_unit_open(SplitUnit *unit, Dwarf_Die *skeleton, const SplitPlaces *places,
                     DebugImage *image, unsigned lane)
{
	StandIn stand_in;
	if (!copy_skeleton(skeleton, &stand_in))
		return false;
	const char *fingerprint = places->cache ? places->query->fingerprint : NULL;
	if (fingerprint) {
		g_autofree char *object = object_stored_name(places->query);
		unit->stored_name = g_strdup_printf("%s unit %016" PRIx64, object, stand_in.id);
	}
	Dwarf_Attribute attribute;
	const char *name = file_name(skeleton);
	const char *compiled_in =
	    dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute)) ?: "";
	char *paths[] = {
	    g_build_filename(*name == '/' ? "" : places->folder, name, NULL),
	    g_build_filename(*compiled_in == '/' ? "" : places->folder, compiled_in, name, NULL),
	    fingerprint ? cache_recording_path(places->cache, fingerprint, unit->stored_name) : NULL,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		if (!unit->path && open_at(unit, &stand_in, paths[i], image, lane))
			unit->path = g_steal_pointer(&paths[i]);
		g_free(paths[i]);
	}
	return unit->path;
}

void split_unit_close(SplitUnit *unit)
{
	g_clear_pointer(&unit->holder, debug_image_close);
	g_free(unit->path);
	g_free(unit->stored_name);
	*unit = (SplitUnit){0};
}
