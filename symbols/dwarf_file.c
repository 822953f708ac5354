#include "symbols/dwarf_file.h"

#include "base/file.h"
#include "base/parallel.h"

#include <dwarf.h>

typedef struct {
	Dwarf *main, *alternate;
	Dwarf *on_disk; /* libdw looks for .dwo files only from a handle that has a path */
} Lane;

struct DwarfFile {
	ElfFile *elf;
	char *folder;
	DebugImage *image, *alternate;
	VECTOR(Dwarf_Off) units;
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

static void list_units(DwarfFile *file)
{
	Dwarf *dwarf = lane_handle(file, 0);
	size_t header_size;
	int result;
	for (Dwarf_Off offset = 0, next;
	     (result = dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL)) == 0 &&
	     next > offset;
	     offset = next)
		vector_push(&file->units, offset + header_size);
	file->faults.damaged |= result != 1;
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
	file->image = debug_image_load(file->elf, sections, error);
	if (!file->image)
		return NULL;
	g_autoptr(ElfFile) alternate = elf_file_open(alternate_path);
	if (alternate)
		file->alternate = debug_image_load(alternate, SECTIONS_UNITS, NULL);
	file->faults.damaged = alternate_path && !file->alternate;

	char *real_path = realpath(path, NULL);
	file->folder = g_path_get_dirname(real_path ? real_path : path);
	free(real_path);
	list_units(file);
	return g_steal_pointer(&file);
}

void dwarf_file_free(DwarfFile *file)
{
	if (!file)
		return;
	for (unsigned lane = 0; lane < parallel_width(); lane++)
		dwarf_file_recycle(file, lane);
	debug_image_free(file->image);
	debug_image_free(file->alternate);
	elf_file_free(file->elf);
	vector_done(&file->units);
	g_free(file->lanes);
	g_free(file->folder);
	g_free(file);
}

size_t dwarf_file_unit_count(const DwarfFile *file)
{
	return file->units.count;
}

bool dwarf_file_unit(DwarfFile *file, unsigned lane, size_t unit, Dwarf_Die *die)
{
	int tag = dwarf_offdie(lane_handle(file, lane), file->units.items[unit], die) ? dwarf_tag(die)
	                                                                              : DW_TAG_invalid;
	if (tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit)
		return true;
	if (tag != DW_TAG_partial_unit && tag != DW_TAG_type_unit)
		file->faults.damaged = true;
	return false;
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
