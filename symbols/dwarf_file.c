#include "symbols/dwarf_file.h"

#include "base/file.h"
#include "base/parallel.h"

#include <dwarf.h>

/* Enough for a unit's header and top DIE, which every handle reads to get to the later units. */
enum {
	UNIT_HEAD = 4096
};

typedef struct {
	Dwarf *main, *alternate;
} Lane;

struct DwarfFile {
	ElfFile *elf;
	char *folder;
	SplitPlaces places;
	DebugImage *image, *alternate;
	Lane *lanes;
	DwarfFaults faults;
};

static Dwarf *lane_handle(DwarfFile *file, unsigned index)
{
	Lane *lane = &file->lanes[index];
	if (!lane->main) {
		lane->main = debug_image_open(file->image);
		if (lane->main && file->alternate) {
			lane->alternate = debug_image_open(file->alternate);
			file->faults.damaged |= !lane->alternate;
			dwarf_setalt(lane->main, lane->alternate);
		}
	}
	return lane->main;
}

void dwarf_file_recycle(DwarfFile *file, unsigned index)
{
	Lane *lane = &file->lanes[index];
	g_clear_pointer(&lane->main, debug_image_close);
	g_clear_pointer(&lane->alternate, debug_image_close);
}

DwarfFile *dwarf_file_open(const DwarfPaths *paths, SectionSet sections, GError **error)
{
	g_autoptr(DwarfFile) file = g_new0(DwarfFile, 1);
	file->lanes = g_new0(Lane, parallel_width());
	file->elf = elf_file_open(paths->path);
	if (!file->elf) {
		g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID,
		            "it is unreadable or in foreign byte order");
		return NULL;
	}
	file->image = debug_image_load(file->elf, sections | SECTIONS_STREAMED, error);
	if (!file->image)
		return NULL;
	g_autoptr(ElfFile) alternate = elf_file_open(paths->alternate);
	if (alternate)
		file->alternate = debug_image_load(alternate, SECTIONS_UNITS, NULL);
	file->faults.damaged = paths->alternate && !file->alternate;

	file->folder = file_real_folder(paths->path);
	file->places = (SplitPlaces){file->folder, paths->cache, paths->query};
	return g_steal_pointer(&file);
}

void dwarf_file_free(DwarfFile *file)
{
	if (!file)
		return;
	debug_image_free(file->image);
	debug_image_free(file->alternate);
	elf_file_free(file->elf);
	g_free(file->lanes);
	g_free(file->folder);
	g_free(file);
}

typedef struct {
	DwarfFile *file;
	UnitReader *read_unit;
	void *data;

	pthread_mutex_t lock; /* guards the rest */
	Dwarf_Off next_offset;
	uint32_t next_number;
	bool ended;
} Pass;

typedef struct {
	Dwarf_Off die, end;
	uint32_t number;
} Unit;

static bool claim_unit(Pass *pass, unsigned lane, Unit *unit)
{
	DwarfFile *file = pass->file;
	LOCK_SCOPE(&pass->lock);
	Dwarf_Off start = pass->next_offset;
	if (pass->ended || !debug_image_reach(file->image, start + UNIT_HEAD, false))
		return false;
	size_t header_size;
	int status =
	    dwarf_nextcu(lane_handle(file, lane), start, &unit->end, &header_size, NULL, NULL, NULL);
	pass->ended = status != 0 || unit->end <= start;
	if (pass->ended) {
		file->faults.damaged |= status != 1;
		return false;
	}
	unit->die = start + header_size;
	unit->number = pass->next_number++;
	pass->next_offset = unit->end;
	return true;
}

static void read_units_in_lane(size_t index G_GNUC_UNUSED, unsigned lane, void *data)
{
	Pass *pass = data;
	DwarfFile *file = pass->file;
	for (Unit unit;
	     claim_unit(pass, lane, &unit) && debug_image_reach(file->image, unit.end, true);) {
		Dwarf_Die die;
		int tag = dwarf_offdie(lane_handle(file, lane), unit.die, &die) ? dwarf_tag(&die)
		                                                                : DW_TAG_invalid;
		if (tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit)
			pass->read_unit(&die, unit.number, lane, pass->data);
		else if (tag != DW_TAG_partial_unit && tag != DW_TAG_type_unit)
			file->faults.damaged = true;
		debug_image_release(file->image, unit.die + UNIT_HEAD, unit.end);
	}
	dwarf_file_recycle(file, lane);
}

void dwarf_file_read_units(DwarfFile *file, UnitReader *read_unit, void *data)
{
	Pass pass = {file, read_unit, data, .lock = PTHREAD_MUTEX_INITIALIZER};
	parallel_for(parallel_width(), read_units_in_lane, &pass);
	file->faults.corrupt = !debug_image_reach(file->image, UINT64_MAX, false);
}

bool dwarf_file_open_split(DwarfFile *file, unsigned lane, Dwarf_Die *skeleton, SplitUnit *unit)
{
	if (split_unit_open(unit, skeleton, &file->places, file->image, lane))
		return true;
	file->faults.lacks_split_units = true;
	return false;
}

typedef struct {
	DwarfFile *file;
	SplitVisitor *visit;
	void *data;
	pthread_mutex_t lock; /* held while visiting */
} SplitTour;

static void visit_if_split(Dwarf_Die *die, uint32_t number G_GNUC_UNUSED, unsigned lane, void *data)
{
	SplitTour *tour = data;
	g_auto(SplitUnit) unit = {0};
	if (is_skeleton(die) && dwarf_file_open_split(tour->file, lane, die, &unit)) {
		LOCK_SCOPE(&tour->lock);
		tour->visit(&unit, tour->data);
	}
}

/* Split units keep their addresses in this section. */
bool dwarf_may_be_split(const char *path)
{
	g_autoptr(ElfFile) elf = elf_file_open(path);
	ElfSection section;
	return elf && (elf_find_section(elf->elf, ".debug_addr", &section) ||
	               elf_find_section(elf->elf, ".zdebug_addr", &section));
}

void dwarf_each_split_unit(const DwarfPaths *paths, SplitVisitor *visit, void *data)
{
	if (!dwarf_may_be_split(paths->path))
		return;
	g_autoptr(DwarfFile) file = dwarf_file_open(paths, SECTIONS_UNITS, NULL);
	SplitTour tour = {file, visit, data, PTHREAD_MUTEX_INITIALIZER};
	if (file)
		dwarf_file_read_units(file, visit_if_split, &tour);
}

void dwarf_file_add_range(const DwarfFile *file, Range range, Ranges *ranges)
{
	/* Linkers leave discarded code at or near address zero, or at the very top. */
	const Range *section = elf_file_code_range(file->elf, range.start);
	if (section && range.end > range.start)
		vector_push(ranges, range);
}

void dwarf_file_add_ranges(const DwarfFile *file, Dwarf_Die *die, uint32_t record, Ranges *ranges)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		dwarf_file_add_range(file, (Range){start, end, record}, ranges);
}

DwarfFaults *dwarf_file_faults(DwarfFile *file)
{
	return &file->faults;
}
