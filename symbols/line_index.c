#include "symbols/line_index.h"

#include "base/parallel.h"

#include <dwarf.h>

/* libdw keeps every table that it decodes, so a handle is replaced after this many rows. */
enum {
	ROWS_PER_HANDLE = 100000
};

/* One lane's state. The vectors hold the current unit. */
typedef struct {
	DwarfFile *file;
	Index *index;
	size_t rows_held;
	VECTOR(LineRecord) records;
	size_t file_count;
	Ranges ranges;
} Reader;

static bool is_under(const char *path, const char *folder)
{
	return g_str_has_prefix(path, folder) && path[strlen(folder)] == '/';
}

static void add_files(Reader *reader, Dwarf_Die *unit, Dwarf_Files *files)
{
	Dwarf_Attribute attribute;
	const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	for (size_t i = 0; i < reader->file_count; i++) {
		const char *name = dwarf_filesrc(files, i, NULL, NULL);
		g_autofree char *joined = NULL;
		if (name && strcmp(name, "???") == 0) /* libdw's filler for file 0, before DWARF 5 */
			name = NULL;
		/* libdw has already put the folder before the files that lie directly in it. */
		if (name && name[0] != '/' && folder && !is_under(name, folder))
			name = joined = g_build_filename(folder, name, NULL);
		vector_push(&reader->records,
		            (LineRecord){index_add_string(reader->index, name), FILE_TABLE_LINE, 0});
	}
}

static uint64_t row_address(Dwarf_Lines *rows, size_t position)
{
	Dwarf_Addr address = 0;
	dwarf_lineaddr(dwarf_onesrcline(rows, position), &address);
	return address;
}

/* The last row at or before an address, or else the first. */
static size_t find_row(Dwarf_Lines *rows, size_t count, uint64_t address)
{
	size_t found = 0;
	for (; count > 1; count -= count / 2)
		found += row_address(rows, found + count / 2) <= address ? count / 2 : 0;
	return found;
}

static void add_row(Reader *reader, Dwarf_Line *row, uint64_t start, uint64_t end)
{
	bool ends_sequence;
	Dwarf_Files *files;
	size_t file;
	int line;
	unsigned discriminator;
	if (dwarf_lineendsequence(row, &ends_sequence) != 0 || ends_sequence ||
	    dwarf_line_file(row, &files, &file) != 0 || file >= reader->file_count ||
	    dwarf_lineno(row, &line) != 0 || line < 0 ||
	    dwarf_linediscriminator(row, &discriminator) != 0)
		return;
	LineRecord record = {reader->records.items[file].file, line, discriminator};
	if (memcmp(&record, &vector_last(&reader->records), sizeof record) != 0)
		vector_push(&reader->records, record);
	vector_push(&reader->ranges, (Range){start, end, reader->records.count - 1});
}

/* libdw sorts all of a unit's rows by address, which can leave one dangling after its sequence's
 * end. So rows count only within the ranges that the unit claims. */
static void add_rows(Reader *reader, Dwarf_Lines *rows, size_t count, const Span *claimed)
{
	uint64_t limit = claimed->start + claimed->size;
	vector_push(&reader->ranges, (Range){claimed->start, limit, NO_RECORD});
	size_t position = find_row(rows, count, claimed->start);
	for (uint64_t start = MAX(row_address(rows, position), claimed->start), end;
	     position + 1 < count && start < limit; position++, start = end) {
		end = row_address(rows, position + 1);
		if (end > start)
			add_row(reader, dwarf_onesrcline(rows, position), start, MIN(end, limit));
	}
}

/* The units that `perf inject -j` writes name no addresses, so their rows must. */
static void claim_all_rows(Reader *reader, Dwarf_Die *die)
{
	Dwarf_Lines *rows;
	size_t count;
	if (dwarf_getsrclines(die, &rows, &count) == 0 && count > 1)
		dwarf_file_add_range(reader->file,
		                     (Range){row_address(rows, 0), row_address(rows, count - 1), 0},
		                     &reader->ranges);
}

static void index_unit(Dwarf_Die *die, uint32_t unit, unsigned lane, void *data)
{
	Reader *reader = (Reader *)data + lane;
	if (!dwarf_hasattr(die, DW_AT_stmt_list))
		return;
	reader->records.count = reader->ranges.count = 0;
	g_auto(FlatRanges) claimed = {0};
	if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
		dwarf_file_add_ranges(reader->file, die, 0, &reader->ranges);
	else
		claim_all_rows(reader, die);
	ranges_flatten(&reader->ranges, &claimed);
	if (claimed.spans.count == 0)
		return;

	Dwarf_Lines *rows;
	Dwarf_Files *files;
	size_t row_count;
	if (dwarf_getsrclines(die, &rows, &row_count) != 0 ||
	    dwarf_getsrcfiles(die, &files, &reader->file_count) != 0) {
		dwarf_file_faults(reader->file)->damaged = true;
		return;
	}
	reader->ranges.count = 0;
	add_files(reader, die, files);
	for (size_t i = 0; i < claimed.spans.count; i++)
		add_rows(reader, rows, row_count, &claimed.spans.items[i]);
	index_add_unit(reader->index, unit, &reader->ranges, reader->records.items,
	               reader->records.count);

	/* A new handle must read the headers of all earlier units again, so more units, fewer handles.
	 */
	reader->rows_held += row_count;
	if (reader->rows_held > ROWS_PER_HANDLE + 100 * unit) {
		dwarf_file_recycle(reader->file, lane);
		reader->rows_held = 0;
	}
}

void line_index_build(DwarfFile *file, Index *index)
{
	g_autofree Reader *readers = g_new(Reader, parallel_width());
	for (unsigned lane = 0; lane < parallel_width(); lane++)
		readers[lane] = (Reader){.file = file, .index = index};
	dwarf_file_read_units(file, index_unit, readers);
	for (unsigned lane = 0; lane < parallel_width(); lane++) {
		vector_done(&readers[lane].records);
		vector_done(&readers[lane].ranges);
	}
}
