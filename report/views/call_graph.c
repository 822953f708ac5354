#include "report/views/call_graph.h"

#include <math.h>

#define MARGIN "            "
#define OPEN_LEVEL "|          "
#define CLOSED_LEVEL "           "

enum {
	LEVEL_WIDTH = sizeof OPEN_LEVEL - 1,
	LONGEST_CYCLE = 16, /* frames */
};

/* A whole chain of the flat and folded styles. */
typedef struct {
	Weight weight; /* of the samples that end with it */
	Weight shown;
	Slice text;
} Chain;

struct CallGraph {
	View *view;
	Output *output;
	const GraphOptions *options;
	Rows *rows;
	Branches branches;
	Buffer name_bytes;
	Slice *names; /* by frame; empty until first used */

	uint64_t event_total;
	uint64_t least; /* the threshold as a period, where it is of the event's total */
	Buffer indent;  /* the margin, then one level for each enclosing fork */
	size_t margin;  /* how much of `indent` is not levels */
	Buffer chain_bytes;
	VECTOR(Chain) chains;
};

CallGraph *call_graph_new(View *view, Rows *rows)
{
	CallGraph *graph = g_new(CallGraph, 1);
	*graph = (CallGraph){view, view->output, &view->options->graph, rows,
	                     .names = g_new0(Slice, rows->frames.count + 1)};
	branches_init(&graph->branches, rows, graph->options->callee_first, view->output->columns);
	return graph;
}

void call_graph_free(CallGraph *graph)
{
	branches_done(&graph->branches);
	buffer_done(&graph->name_bytes);
	g_free(graph->names);
	buffer_done(&graph->indent);
	buffer_done(&graph->chain_bytes);
	vector_done(&graph->chains);
	g_free(graph);
}

static void format_name(const CallGraph *graph, Buffer *text, const Site *site)
{
	const Function *function = view_function(graph->view, site->innermost);
	size_t start = text->count;
	if (function->name) {
		output_add_name(graph->output, text, function->name);
	} else {
		buffer_add(text, "0x");
		buffer_add_hex(text, function->start, 0, ' ');
	}
	if (graph->options->key != GRAPH_BY_FUNCTION) {
		buffer_add_char(text, ' ');
		site_add_srcline(graph->view, text, site);
	}
	if (function->inlined)
		buffer_add(text, " (inlined)");
	if (graph->options->style == GRAPH_FOLDED)
		buffer_replace(text, start, ';', ':');
}

static void add_step(CallGraph *graph, Buffer *out, PathStep step)
{
	Slice *name = &graph->names[step.frame];
	if (!name->size) {
		size_t start = graph->name_bytes.count;
		format_name(graph, &graph->name_bytes, &graph->rows->frames.items[step.frame]);
		*name = buffer_since(&graph->name_bytes, start);
	}
	buffer_add_slice(out, &graph->name_bytes, *name);
	if (step.recurs)
		buffer_add(out, " (recursive)");
}

static void write_value(CallGraph *graph, Weight weight, uint64_t total)
{
	GraphValue value = graph->options->value;
	if (value == GRAPH_PERCENT)
		output_percent(graph->output, percent_of(weight.period, total), 0);
	else
		buffer_add_unsigned(&graph->output->buffer,
		                    value == GRAPH_PERIOD ? weight.period : weight.samples, 0, ' ');
}

/* Writes `size` bytes of the indent. On a terminal, levels that would pass the middle of the screen
 * push out the outermost ones, several at a time, and their number is shown instead. */
static void write_indent(CallGraph *graph, size_t size)
{
	Output *output = graph->output;
	size_t hidden = 0;
	if (output->columns && graph->indent.count > graph->margin) {
		size_t room = MAX(output->columns / 2 / LEVEL_WIDTH, 2);
		hidden = ((graph->indent.count - graph->margin) / LEVEL_WIDTH - 1) / room * room;
	}
	if (!hidden) {
		buffer_add_slice(&output->buffer, &graph->indent, (Slice){0, size});
		return;
	}
	output_style(output, STYLE_FAINT);
	buffer_printf(&output->buffer, "  [+%zu]", hidden);
	output_style(output, STYLE_PLAIN);
	buffer_fill(&output->buffer, ' ', (ptrdiff_t)graph->margin - 6 - (hidden > 9) - (hidden > 99));
	size_t skipped = graph->margin + hidden * LEVEL_WIDTH;
	buffer_add_slice(&output->buffer, &graph->indent, (Slice){skipped, size - skipped});
}

/* How often the `length` steps that end at `end` come again straight after it. */
static size_t count_repeats(const PathStep *steps, size_t end, size_t length, size_t limit)
{
	size_t at = end;
	while (at < limit && steps[at].frame == steps[at - length].frame)
		at++;
	return (at - end) / length;
}

/* If the steps before `end` start a cycle, says so in a line, and returns how many that replaces.
 */
static size_t fold_cycle(CallGraph *graph, size_t first, size_t end)
{
	const Branches *branches = &graph->branches;
	for (size_t length = 2; length <= MIN(end - first, LONGEST_CYCLE); length++) {
		size_t repeats = count_repeats(branches->path.items, end, length, branches->path.count);
		if (repeats < 2)
			continue;
		write_indent(graph, graph->indent.count);
		output_style(graph->output, STYLE_FAINT);
		buffer_printf(&graph->output->buffer, "[the %zu frames above, %zu more times]", length,
		              repeats);
		output_style(graph->output, STYLE_PLAIN);
		buffer_add_char(&graph->output->buffer, '\n');
		return repeats * length;
	}
	return 0;
}

/* Writes the path from `first` on, a frame to a line. The first line is already begun. */
static void write_path(CallGraph *graph, size_t first)
{
	Buffer *out = &graph->output->buffer;
	for (size_t i = first, unfolded = first; i < graph->branches.path.count; i++) {
		if (i > first)
			write_indent(graph, graph->indent.count);
		add_step(graph, out, graph->branches.path.items[i]);
		buffer_add_char(out, '\n');
		size_t folded = graph->output->columns ? fold_cycle(graph, unfolded, i + 1) : 0;
		i += folded;
		if (folded)
			unfolded = i + 1;
	}
}

static void begin_branch(CallGraph *graph, Weight weight, uint64_t total)
{
	write_indent(graph, graph->indent.count - LEVEL_WIDTH + 1);
	buffer_add(&graph->output->buffer, "--");
	write_value(graph, weight, total);
	buffer_add(&graph->output->buffer, "--");
}

static uint64_t least_period(const CallGraph *graph, Fork fork)
{
	if (graph->options->style != GRAPH_FRACTAL)
		return graph->least;
	return MIN(ceil((double)fork.weight.period * (graph->options->threshold / 100)), 0x1p63);
}

/* `whole` is what a fractal graph's shares are of. The fork has been pruned. */
static void write_fork(CallGraph *graph, Fork fork, Weight whole)
{
	Branches *branches = &graph->branches;
	bool fractal = graph->options->style == GRAPH_FRACTAL;
	uint64_t total = fractal ? whole.period : graph->event_total;
	uint32_t limit = graph->options->print_limit;
	uint32_t count = limit ? MIN(fork.count, limit) : fork.count;
	size_t level = graph->indent.count;
	buffer_add(&graph->indent, OPEN_LEVEL);

	Weight rest = whole;
	for (uint32_t i = 0; i < count && output_commit(graph->output); i++) {
		Branch branch = branches->branches.items[fork.first + i];
		rest = weight_less(rest, branch.weight);
		write_indent(graph, graph->indent.count);
		buffer_add_char(&graph->output->buffer, '\n');
		if (i + 1 == count && !(fractal && rest.period))
			graph->indent.items[level] = ' ';

		BranchMark mark = branches_mark(branches);
		Fork next = branches_follow(branches, branch);
		begin_branch(graph, branch.weight, total);
		write_path(graph, mark.path);
		branches_prune(branches, &next, least_period(graph, next));
		write_fork(graph, next, next.weight);
		branches_return(branches, mark);
	}
	if (fractal && count && rest.period) {
		graph->indent.items[level] = ' ';
		begin_branch(graph, rest, total);
		buffer_add(&graph->output->buffer, "[...]\n");
	}
	graph->indent.count = level;
}

/* When rows are sorted by symbol first, perf does not repeat it as the head of the graph. */
static bool repeats_row(const CallGraph *graph, const Row *row, PathStep step)
{
	return graph->view->options->sort[0] == SORT_SYMBOL && !step.recurs &&
	       graph->rows->frames.items[step.frame].innermost ==
	           graph->rows->parts.items[row->part].symbol;
}

static void write_tree(CallGraph *graph, const Row *row, Fork fork)
{
	Branches *branches = &graph->branches;
	Buffer *out = &graph->output->buffer;
	graph->indent.count = 0;
	buffer_add(&graph->indent, MARGIN);
	bool has_trunk = fork.count == 1 &&
	                 branches->branches.items[fork.first].weight.period == row->children.period;
	bool drawn = !has_trunk;
	if (has_trunk) {
		fork = branches_follow(branches, branches->branches.items[fork.first]);
		branches_prune(branches, &fork, least_period(graph, fork));
		size_t first = repeats_row(graph, row, branches->path.items[0]);
		drawn = first < branches->path.count;
		if (drawn) {
			buffer_add(out, MARGIN "|\n" MARGIN "---");
			buffer_add(&graph->indent, "   ");
			graph->margin = graph->indent.count;
			write_path(graph, first);
		}
	}
	graph->margin = graph->indent.count;
	write_fork(graph, fork, row->children);
	buffer_fill(out, '\n', drawn || fork.count);
}

static void add_chain(CallGraph *graph, Weight weight, Weight with_longer)
{
	bool flat = graph->options->style == GRAPH_FLAT;
	size_t start = graph->chain_bytes.count;
	for (size_t i = 0; i < graph->branches.path.count; i++) {
		buffer_add(&graph->chain_bytes, flat ? "\n                " : i ? ";" : " ");
		add_step(graph, &graph->chain_bytes, graph->branches.path.items[i]);
	}
	buffer_add(&graph->chain_bytes, flat ? "\n\n" : "\n");
	/* perf's flat style counts the longer chains that begin with this one; its folded does not. */
	vector_push(&graph->chains, (Chain){weight, flat ? with_longer : weight,
	                                    buffer_since(&graph->chain_bytes, start)});
}

static void collect_chains(CallGraph *graph, Fork fork)
{
	Branches *branches = &graph->branches;
	for (uint32_t i = 0; i < fork.count; i++) {
		Branch branch = branches->branches.items[fork.first + i];
		BranchMark mark = branches_mark(branches);
		Fork next = branches_follow(branches, branch);
		Weight ending = weight_less(branch.weight, next.weight);
		if (ending.samples && ending.period >= graph->least)
			add_chain(graph, ending, branch.weight);
		branches_prune(branches, &next, graph->least);
		collect_chains(graph, next);
		branches_return(branches, mark);
	}
}

static int compare_chains(const void *left, const void *right)
{
	const Chain *a = left, *b = right;
	int order = weight_compare(a->weight, b->weight);
	return order ? order : a->text.offset < b->text.offset ? -1 : 1;
}

static void write_chains(CallGraph *graph, Fork fork)
{
	graph->chains.count = graph->chain_bytes.count = 0;
	collect_chains(graph, fork);
	size_t count = graph->chains.count, limit = graph->options->print_limit;
	if (count)
		qsort(graph->chains.items, count, sizeof(Chain), compare_chains);
	for (size_t i = 0; i < count && (!limit || i < limit) && output_commit(graph->output); i++) {
		buffer_add(&graph->output->buffer, graph->options->style == GRAPH_FLAT ? CLOSED_LEVEL : "");
		write_value(graph, graph->chains.items[i].shown, graph->event_total);
		buffer_add_slice(&graph->output->buffer, &graph->chain_bytes, graph->chains.items[i].text);
	}
}

void call_graph_write(CallGraph *graph, const Row *row)
{
	GraphStyle style = graph->options->style;
	graph->event_total = graph->view->totals.items[row->event].period;
	graph->least = MIN((double)graph->event_total * (graph->options->threshold / 100), 0x1p63);
	if (style != GRAPH_FRACTAL && row->children.period < graph->least)
		return;

	Fork fork = branches_start(&graph->branches, row);
	branches_prune(&graph->branches, &fork, least_period(graph, fork));
	if (style == GRAPH_FLAT || style == GRAPH_FOLDED)
		write_chains(graph, fork);
	else if (fork.count)
		write_tree(graph, row, fork);
}
