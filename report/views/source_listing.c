/* A function's source, with each line's share and, beneath it, that of the code inlined there. */
#include "report/views/annotation.h"

enum {
	CONTEXT_LINES = 3,
	INLINE_INDENT = 12,
	/* How many addresses are looked up to find the lines at which a function starts and ends. */
	EXTENT_PROBES = 1 << 14,
};

typedef struct {
	uint32_t node;
	Frame frame;
	Weight weight;
} Line;

static GArray *child_lines(const Annotation *annotation, uint32_t parent, GCompareFunc compare)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(Line));
	const CallNode *nodes = annotation->lines.tree.nodes.items;
	for (uint32_t node = nodes[parent].first_child; node != PROFILE_NONE;
	     node = nodes[node].next_sibling) {
		Line line = {node, *hot_lines_frame(&annotation->lines, node), nodes[node].total};
		g_array_append_val(lines, line);
	}
	g_array_sort(lines, compare);
	return lines;
}

static int compare_weights(const void *left, const void *right)
{
	return weight_compare(((const Line *)left)->weight, ((const Line *)right)->weight);
}

static int compare_places(const void *left, const void *right)
{
	const Frame *a = &((const Line *)left)->frame, *b = &((const Line *)right)->frame;
	return a->file != b->file ? g_strcmp0(a->file, b->file)
	                          : (a->line > b->line) - (a->line < b->line);
}

/* The hottest is always shown, and others if they are hot or a tenth of what they are in. */
static void write_inlined(Annotation *annotation, const Line *parent, uint64_t least,
                          unsigned depth)
{
	g_autoptr(GArray) lines = child_lines(annotation, parent->node, compare_weights);
	for (guint i = 0; i < lines->len && output_commit(annotation->view->output); i++) {
		const Line *line = &g_array_index(lines, Line, i);
		if (i > 0 && line->weight.period < MIN(least, parent->weight.period / 10))
			break;
		buffer_fill(&annotation->view->output->buffer, ' ', INLINE_INDENT + 2 * (ptrdiff_t)depth);
		annotation_write_share(annotation, line->node);
		annotation_write_frame(annotation, &line->frame, depth);
		write_inlined(annotation, line, least, depth + 1);
	}
}

/* The first and last lines of the subject in a file, sampled or not. */
static Interval find_extent(Annotation *annotation, const Line *lines, size_t count)
{
	View *view = annotation->view;
	Interval extent = {lines[0].frame.line, lines[count - 1].frame.line};
	const Function host = *view_function(view, annotation->hits[0].host);
	uint64_t stride = host.size / EXTENT_PROBES + 1;
	for (uint64_t i = 0; i < MIN(host.size, EXTENT_PROBES + 1); i++) {
		uint64_t address = host.start + MIN(i * stride, host.size - 1);
		const Frame *frames;
		uint32_t depth =
		    hot_lines_frames(&annotation->lines, view, annotation->subject,
		                     profile_location(view->profile, host.module, address), &frames);
		if (depth && frames[depth - 1].file == lines[0].frame.file && frames[depth - 1].line) {
			extent.first = MIN(extent.first, frames[depth - 1].line);
			extent.last = MAX(extent.last, frames[depth - 1].line);
		}
	}
	return extent;
}

/* Goes through one file's sampled lines in order. */
typedef struct {
	Annotation *annotation;
	const Line *next, *end;
	const char *file;
	uint32_t line_count; /* of the source */
	uint64_t least, omitted;
	uint64_t written; /* the line after the last one written; 0 at first */
} Lister;

static void write_line(Lister *lister, uint32_t number)
{
	const Line *line =
	    lister->next < lister->end && lister->next->frame.line == number ? lister->next++ : NULL;
	if (lister->written && number > lister->written)
		annotation_write_gap(lister->annotation);
	lister->written = number + 1ULL;
	annotation_write_share(lister->annotation, line ? line->node : PROFILE_NONE);
	annotation_write_frame(lister->annotation, &(Frame){.line = number, .file = lister->file}, 0);
	if (line && line->weight.period >= lister->least)
		write_inlined(lister->annotation, line, lister->least, 1);
}

static void omit_lines_before(Lister *lister, uint64_t number)
{
	for (; lister->next < lister->end && lister->next->frame.line < number; lister->next++)
		lister->omitted += lister->next->weight.period;
}

/* Writes those lines of a region, with its context, that have text or samples. */
static void write_region(Lister *lister, Interval region)
{
	uint64_t first = MAX(region.first - MIN(region.first, CONTEXT_LINES), lister->written);
	omit_lines_before(lister, first);
	for (uint64_t number = first; output_commit(lister->annotation->view->output); number++) {
		uint64_t sampled = lister->next < lister->end ? lister->next->frame.line : UINT64_MAX;
		if (number > lister->line_count)
			number = sampled;
		if (number > region.last + CONTEXT_LINES)
			break;
		if (number || !sampled)
			write_line(lister, number);
	}
}

static uint64_t write_file(Annotation *annotation, const Line *lines, size_t count, uint64_t least)
{
	Buffer *out = &annotation->view->output->buffer;
	Lister lister = {annotation, lines, lines + count, lines[0].frame.file, .least = least};
	bool begun = false;
	for (const Line *line = lines; line < lister.end; line++) {
		if (line->weight.period < least)
			continue;
		if (!begun && lister.file && line->frame.line) {
			buffer_add(out, "#\n# ");
			buffer_add_printable(out, lister.file);
			buffer_add_char(out, '\n');
			lister.line_count = source_line_count(
			    sources_find(&annotation->sources, annotation->module, lister.file));
		}
		Interval region = {line->frame.line, line->frame.line};
		if (annotation->view->options->everything && !begun && region.first)
			region = find_extent(annotation, line, lister.end - line);
		begun = true;
		write_region(&lister, region);
	}
	omit_lines_before(&lister, UINT64_MAX);
	return lister.omitted;
}

uint64_t write_source_listing(Annotation *annotation)
{
	g_autoptr(GArray) array = child_lines(annotation, annotation->subject, compare_places);
	const Line *lines = &g_array_index(array, Line, 0);
	Periods periods = {0};
	for (guint i = 0; i < array->len; i++)
		vector_push(&periods, lines[i].weight.period);
	uint64_t least = annotation_least_hot(annotation, &periods), omitted = 0;

	for (guint first = 0, end = 0; first < array->len; first = end) {
		/* Line 0 marks code that the compiler gave to no line. It is listed apart. */
		while (end < array->len && lines[end].frame.file == lines[first].frame.file &&
		       !lines[end].frame.line == !lines[first].frame.line)
			end++;
		omitted += write_file(annotation, &lines[first], end - first, least);
	}
	if (array->len == 1 && !lines[0].frame.file && !annotation->view->options->disassemble)
		view_note(annotation->view, "%s has no line information: try --fetch, or --disassemble",
		          annotation->module->path);
	return omitted;
}
