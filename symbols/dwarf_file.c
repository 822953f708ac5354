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
	Dwarf *on_disk; /* libdw looks for .dwo files only from a handle that has a path */
} Lane;

struct DwarfFile {
	ElfFile *elf;
	char *folder;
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
	g_clear_pointer(&lane->on_disk, dwarf_end);
}

DwarfFile *dwarf_file_open(const char *path, const char *alternate_path, SectionSet sections,
                           GError **error)
{
	g_autoptr(DwarfFile) file = g_new0(DwarfFile, 1);
	file->lanes = g_new0(Lane, parallel_width());
	file->elf = elf_file_open(path);
	if (!file->elf) {
		g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID,
		            "it is unreadable or in foreign byte order");
		return NULL;
	}
	file->image = debug_image_load(file->elf, sections | SECTIONS_STREAMED, error);
	if (!file->image)
		return NULL;
	g_autoptr(ElfFile) alternate = elf_file_open(alternate_path);
	if (alternate)
		file->alternate = debug_image_load(alternate, SECTIONS_UNITS, NULL);
	file->faults.damaged = alternate_path && !file->alternate;

	file->folder = file_real_folder(path);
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

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

/* libdw opens the places where a .dwo file may be without looking first, and a FIFO would hang it.
 */
static bool is_special_file(const char *name, const char *folder)
{
	g_autofree char *path = g_canonicalize_filename(name, folder);
	struct stat status;
	return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool dwarf_file_follow_skeleton(DwarfFile *file, unsigned index, Dwarf_Die *die)
{
	const char *name = string_attribute(die, DW_AT_dwo_name);
	if (!name && !(name = string_attribute(die, DW_AT_GNU_dwo_name)))
		return true;
	const char *compiled_in = string_attribute(die, DW_AT_comp_dir);
	g_autofree char *folder =
	    g_canonicalize_filename(compiled_in ? compiled_in : ".", file->folder);

	Lane *lane = &file->lanes[index];
	if (!lane->on_disk)
		lane->on_disk = dwarf_begin(file->elf->fd, DWARF_C_READ);
	Dwarf_Die skeleton;
	if (is_special_file(name, file->folder) || is_special_file(name, folder) ||
	    !dwarf_offdie(lane->on_disk, dwarf_dieoffset(die), &skeleton) ||
	    dwarf_cu_info(skeleton.cu, NULL, NULL, NULL, die, NULL, NULL, NULL) != 0 || !die->addr) {
		file->faults.lacks_split_units = true;
		return false;
	}
	return true;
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
