/* The default report, laid out as `perf report --stdio` does: a table of rows for each event. */
#include "report/views/call_graph.h"
#include "report/views/header.h"

#include <inttypes.h>

enum {
	PERCENT_WIDTH = 8,
	NUMBER_WIDTH = 12,
};

static const char *const HEADINGS[SORT_KEY_COUNT] = {
    [SORT_COMM] = "Command",
    [SORT_PID] = "    Pid:Command",
    [SORT_TID] = "    Tid:Command",
    [SORT_TGID] = "   Tgid:Command",
    [SORT_CPU] = "CPU",
    [SORT_DSO] = "Shared Object",
    [SORT_SYMBOL] = "Symbol",
    [SORT_INLINE] = "Function",
    [SORT_SRCLINE] = "Source:Line",
    [SORT_SRCFILE] = "Source File",
};

typedef struct {
	Slice text; /* empty until first used */
	size_t columns;
} Cell;

typedef struct {
	SortKey key;
	size_t width;
	Cell *cells; /* by source or by part, as the key goes */
} Column;

typedef struct {
	View *view;
	Rows rows;
	Column columns[SORT_KEY_COUNT];
	size_t column_count;
	Buffer cell_bytes;
	FlatTable last_threads; /* by thread id: a thread is shown under the name that it ended with */
} Table;

static void add_thread(Table *table, Buffer *text, int32_t id, const Thread *fallback)
{
	const Profile *profile = table->view->profile;
	if (!table->last_threads.count) {
		for (size_t i = profile->threads.count; i--;)
			flat_table_intern(&table->last_threads, profile->threads.items[i].tid, i);
	}
	uint32_t last = flat_table_get(&table->last_threads, id);
	buffer_add_signed(text, id, 7);
	buffer_add_char(text, ':');
	buffer_add_printable(text,
	                     (last == FLAT_NONE ? fallback : &profile->threads.items[last])->comm);
}

static void add_function(const View *view, Buffer *text, uint32_t index)
{
	const Function *function = view_function(view, index);
	buffer_add(text, view_module(view, index)->in_kernel ? "[k] " : "[.] ");
	if (function->name) {
		output_add_name(view->output, text, function->name);
	} else {
		buffer_add(text, "0x");
		buffer_add_hex(text, function->start, 16, '0');
	}
	if (function->inlined)
		buffer_add(text, " (inlined)");
}

static void format_cell(Table *table, Buffer *text, SortKey key, const Row *row)
{
	const View *view = table->view;
	const Thread *thread = view_thread(view, row->source);
	const Site *site = &table->rows.parts.items[row->part];
	int32_t cpu = view_source(view, row->source)->cpu;
	if (key == SORT_COMM)
		buffer_add_printable(text, thread->comm);
	else if (key == SORT_CPU)
		buffer_printf(text, "%03d", cpu);
	else if (key == SORT_DSO)
		buffer_add_printable(text, view_module(view, site->symbol)->name);
	else if (key == SORT_SYMBOL || key == SORT_INLINE)
		add_function(view, text, key == SORT_SYMBOL ? site->symbol : site->innermost);
	else if (key == SORT_SRCLINE)
		site_add_srcline(view, text, site);
	else if (key == SORT_SRCFILE)
		view_add_srcline(view, text, site->file ? site->file : "[unknown]", PROFILE_NONE);
	else
		add_thread(table, text, key == SORT_TGID ? thread->pid : thread->tid, thread);
}

static const Cell *find_cell(Table *table, const Column *column, const Row *row)
{
	Cell *cell = &column->cells[column->key < SORT_DSO ? row->source : row->part];
	if (!cell->text.size) {
		size_t start = table->cell_bytes.count;
		format_cell(table, &table->cell_bytes, column->key, row);
		cell->text = buffer_since(&table->cell_bytes, start);
		cell->columns = buffer_columns(&table->cell_bytes, cell->text);
	}
	return cell;
}

/* As in perf, a filter of one name moves that column into a comment, but only where every row
 * really has that name. */
static bool replace_column(Table *table, SortKey key)
{
	const View *view = table->view;
	bool possible = key == SORT_COMM || (key == SORT_DSO && !table->rows.has_children);
	const GPtrArray *names = view->selection.filters->names[key == SORT_COMM ? BY_COMM : BY_DSO];
	if (!possible || !names || names->len != 1 || view->options->sort_count == 1 ||
	    view->options->quiet)
		return false;
	buffer_add(&view->output->buffer, key == SORT_COMM ? "# comm: " : "# dso: ");
	buffer_add_printable(&view->output->buffer, names->pdata[0]);
	buffer_add_char(&view->output->buffer, '\n');
	return true;
}

static void choose_columns(Table *table)
{
	const View *view = table->view;
	for (size_t i = 0; i < view->options->sort_count; i++) {
		SortKey key = view->options->sort[i];
		size_t cells = key < SORT_DSO ? view->summary.sources.count : table->rows.parts.count;
		if (!replace_column(table, key))
			table->columns[table->column_count++] = (Column){key, 0, g_new0(Cell, cells)};
	}
}

static void measure_columns(Table *table, const Row *rows, size_t count)
{
	const Output *output = table->view->output;
	for (Column *column = table->columns; column < table->columns + table->column_count; column++) {
		size_t width = 0;
		for (size_t i = 0; i < count; i++)
			width = MAX(width, find_cell(table, column, &rows[i])->columns);
		/* On a terminal, one long name must not push every row's later columns off the screen. */
		if (output->shortens)
			width = MIN(width, output->columns / 4);
		column->width = MAX(width, strlen(HEADINGS[column->key]));
	}
}

/* The headings, or the dots beneath them. */
static void write_headings(const Table *table, bool dots)
{
	const ViewOptions *options = table->view->options;
	Buffer *out = &table->view->output->buffer;
	buffer_add_char(out, '#');
	if (table->rows.has_children)
		buffer_add(out, dots ? " ........ " : " Children ");
	buffer_add(out, dots ? " ........" : table->rows.has_children ? "     Self" : " Overhead");
	if (options->show_samples)
		buffer_add(out, dots ? "  ............" : "       Samples");
	if (options->show_period)
		buffer_add(out, dots ? "  ............" : "        Period");
	for (size_t i = 0; i < table->column_count; i++) {
		const Column *column = &table->columns[i];
		const char *heading = dots ? "" : HEADINGS[column->key];
		buffer_add(out, "  ");
		buffer_add(out, heading);
		if (dots || i + 1 < table->column_count)
			buffer_fill(out, dots ? '.' : ' ', column->width - strlen(heading));
	}
	buffer_add_char(out, '\n');
}

static void write_event_heading(const Table *table, uint32_t event)
{
	Buffer *out = &table->view->output->buffer;
	Weight total = table->view->totals.items[event];
	const char *unit = " KMG";
	for (; total.samples > 1000 && unit[1]; unit++)
		total.samples /= 1000;
	buffer_printf(out, "# Samples: %" PRIu64 "%c of event '", total.samples, *unit);
	buffer_add_printable(out, view_event(table->view, event)->name);
	buffer_printf(out, "'\n# Event count (approx.): %" PRIu64 "\n#\n", total.period);
	write_headings(table, false);
	write_headings(table, true);
	buffer_add(out, "#\n");
}

static void write_row(Table *table, const Row *row)
{
	const ViewOptions *options = table->view->options;
	Output *output = table->view->output;
	Buffer *out = &output->buffer;
	uint64_t total = table->view->totals.items[row->event].period;
	if (table->rows.has_children)
		output_percent(output, percent_of(row->children.period, total), PERCENT_WIDTH + 2);
	output_percent(output, percent_of(row->self.period, total), PERCENT_WIDTH + 2);
	if (options->show_samples)
		buffer_add_unsigned(out, row->self.samples, NUMBER_WIDTH + 2, ' ');
	if (options->show_period)
		buffer_add_unsigned(out, row->self.period, NUMBER_WIDTH + 2, ' ');
	for (size_t i = 0; i < table->column_count; i++) {
		const Column *column = &table->columns[i];
		const Cell *cell = find_cell(table, column, row);
		buffer_add(out, "  ");
		buffer_add_slice(out, &table->cell_bytes, cell->text);
		if (i + 1 < table->column_count)
			buffer_fill(out, ' ', (ptrdiff_t)column->width - (ptrdiff_t)cell->columns);
	}
	buffer_add_char(out, '\n');
}

static void write_event(Table *table, CallGraph *graph, const Row *rows, size_t count)
{
	View *view = table->view;
	uint32_t event = rows[0].event;
	uint64_t total = view->totals.items[event].period;
	while (count &&
	       percent_of(rows[count - 1].children.period, total) < view->options->percent_limit)
		count--;
	if (!count) {
		view_note(view, "--percent-limit hides every row of '%s': the largest has %.2f%%",
		          view_event(view, event)->name, percent_of(rows[0].children.period, total));
		return;
	}
	measure_columns(table, rows, count);
	if (!view->options->quiet)
		write_event_heading(table, event);
	for (size_t i = 0; i < count && output_commit(view->output); i++) {
		write_row(table, &rows[i]);
		if (table->rows.has_graphs && view_event(view, event)->has_chains)
			call_graph_write(graph, &rows[i]);
	}
	buffer_add(&view->output->buffer, "\n\n");
}

static void write_table(Table *table)
{
	View *view = table->view;
	choose_columns(table);
	if (!view->options->quiet)
		buffer_printf(&view->output->buffer, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
		              recording_info(view->profile->recording)->lost_samples);
	g_autoptr(CallGraph) graph = call_graph_new(view, &table->rows);
	const Row *rows = table->rows.rows.items;
	for (size_t first = 0, end = 0; first < table->rows.rows.count; first = end) {
		while (end < table->rows.rows.count && rows[end].event == rows[first].event)
			end++;
		write_event(table, graph, &rows[first], end - first);
	}
}

static bool write_report(View *view, G_GNUC_UNUSED GError **error)
{
	if (view->options->header)
		header_write(view->profile->recording, &view->output->buffer);
	if (!view->shown.count)
		return true;

	Table table = {.view = view};
	rows_build(&table.rows, view, view->options->children);
	if (!table.rows.rows.count) {
		view_note(view, "the chosen functions appear only as callers, so Children is shown");
		rows_done(&table.rows);
		rows_build(&table.rows, view, true);
	}
	write_table(&table);

	rows_done(&table.rows);
	for (size_t i = 0; i < table.column_count; i++)
		g_free(table.columns[i].cells);
	buffer_done(&table.cell_bytes);
	flat_table_done(&table.last_threads);
	return true;
}

const Format FORMAT_REPORT = {"report", .write = write_report};
