/* --annotate: where in a function its samples were taken. */
#include "report/views/annotation.h"

#include <inttypes.h>
#include <math.h>

enum {
	ALWAYS_HOT = 10, /* so that a function with a flat profile still shows its hottest parts */
	LINE_NUMBER_WIDTH = 8,
};

#define HOT_PERCENT 0.5

static int compare_periods(const void *left, const void *right)
{
	return weight_compare((Weight){.period = *(const uint64_t *)left},
	                      (Weight){.period = *(const uint64_t *)right});
}

uint64_t annotation_least_hot(const Annotation *annotation, Periods *periods)
{
	const ViewOptions *options = annotation->view->options;
	double percent = options->percent_limit < 0 ? HOT_PERCENT : options->percent_limit;
	uint64_t least = MIN(ceil((double)annotation->total * percent / 100), 0x1p63);
	if (options->percent_limit < 0 && periods->count) {
		qsort(periods->items, periods->count, sizeof(uint64_t), compare_periods);
		/* Of those that tie at the limit, take none rather than thousands. */
		uint64_t cut = periods->count > ALWAYS_HOT ? periods->items[ALWAYS_HOT] + 1 : 0;
		least = MIN(least, MIN(cut, periods->items[0]));
	}
	vector_done(periods);
	return options->everything ? 0 : least;
}

void annotation_write_share(Annotation *annotation, uint32_t node)
{
	Output *output = annotation->view->output;
	if (node == PROFILE_NONE) {
		buffer_fill(&output->buffer, ' ', SHARE_WIDTH);
		return;
	}
	uint64_t period = annotation->lines.tree.nodes.items[node].total.period;
	output_percent(output, percent_of(period, annotation->total), SHARE_WIDTH);
}

void annotation_write_frame(Annotation *annotation, const Frame *frame, unsigned depth)
{
	View *view = annotation->view;
	Buffer *out = &view->output->buffer;
	output_style(view->output, STYLE_FAINT);
	if (depth) {
		const char *name = view_function(view, frame->function)->name;
		buffer_add(out, "  ");
		output_add_name(view->output, out, name ? name : "[unknown]");
		buffer_add(out, " (inlined)");
		buffer_fill(out, ' ', frame->file != NULL);
		if (frame->file)
			view_add_srcline(view, out, frame->file, frame->line);
	} else if (frame->file && frame->line) {
		buffer_add_unsigned(out, frame->line, LINE_NUMBER_WIDTH, ' ');
	} else {
		buffer_add(out, "  (no line)");
	}
	output_style(view->output, STYLE_PLAIN);
	if (frame->file) {
		buffer_add(out, "  ");
		source_add_line(sources_find(&annotation->sources, annotation->module, frame->file), out,
		                frame->line, !depth);
	}
	while (vector_last(out) == ' ')
		out->count--;
	buffer_add_char(out, '\n');
}

void annotation_write_gap(Annotation *annotation)
{
	Buffer *out = &annotation->view->output->buffer;
	buffer_fill(out, ' ', SHARE_WIDTH + LINE_NUMBER_WIDTH - 3);
	buffer_add(out, "...\n");
}

static void write_subject(Annotation *annotation, uint64_t event_total)
{
	View *view = annotation->view;
	Buffer *out = &view->output->buffer;
	Weight total = annotation->lines.tree.nodes.items[annotation->subject].total;
	uint32_t function = hot_lines_frame(&annotation->lines, annotation->subject)->function;
	annotation->module = view_module(view, function);
	annotation->total = total.period;

	output_style(view->output, STYLE_BOLD);
	buffer_add(out, "# ");
	output_add_name(view->output, out, view_function(view, function)->name);
	buffer_add(out, " in ");
	buffer_add_printable(out, annotation->module->name);
	output_style(view->output, STYLE_PLAIN);
	buffer_printf(out, "\n# %" PRIu64 " samples, %.2f%% of all. The shares below are of these.\n",
	              total.samples, percent_of(total.period, event_total));
	uint64_t omitted = view->options->disassemble ? write_instruction_listing(annotation)
	                                              : write_source_listing(annotation);
	if (omitted)
		buffer_printf(out, "# %.2f%% is in parts not shown; --all shows them.\n",
		              percent_of(omitted, total.period));
	buffer_add_char(out, '\n');
}

/* The hits of one subject. */
typedef struct {
	const Hit *hits;
	size_t count;
	Weight weight;
} Run;

static int compare_runs(const void *left, const void *right)
{
	const Run *a = left, *b = right;
	int order = weight_compare(a->weight, b->weight);
	return order ? order : a->hits < b->hits ? -1 : 1;
}

static void write_subjects(Annotation *annotation)
{
	View *view = annotation->view;
	g_autoptr(GArray) runs = g_array_new(FALSE, TRUE, sizeof(Run));
	for (size_t i = 0; i < annotation->lines.hits.count; i++) {
		const Hit *hit = &annotation->lines.hits.items[i];
		Run run = {.hits = hit, .weight = annotation->lines.tree.nodes.items[hit->subject].total};
		if (i == 0 || hit[-1].subject != hit->subject)
			g_array_append_val(runs, run);
		g_array_index(runs, Run, runs->len - 1).count++;
	}
	g_array_sort(runs, compare_runs);

	uint64_t total = 0;
	g_autofree bool *counted = g_new0(bool, view->totals.count);
	for (size_t i = 0; i < view->shown.count; i++) {
		uint32_t event = view_source(view, view->shown.items[i].source)->event;
		total += counted[event] ? 0 : view->totals.items[event].period;
		counted[event] = true;
	}
	for (guint i = 0; i < runs->len && output_commit(view->output); i++) {
		const Run *run = &g_array_index(runs, Run, i);
		annotation->subject = run->hits->subject;
		annotation->hits = run->hits;
		annotation->hit_count = run->count;
		write_subject(annotation, total);
	}
}

static bool write_annotation(View *view, GError **error)
{
	view_keep_one_event(view);
	Annotation annotation = {.view = view, .sources.view = view};
	bool found = hot_lines_build(&annotation.lines, view, error);
	if (found)
		write_subjects(&annotation);
	hot_lines_done(&annotation.lines);
	sources_done(&annotation.sources);
	return found;
}

const Format FORMAT_ANNOTATE = {"annotate", .needs_lines = true, .write = write_annotation};
