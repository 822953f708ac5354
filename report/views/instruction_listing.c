/* A function's instructions with their shares, each run of them under the lines that it is from. */
#include "report/views/annotation.h"
#include "symbols/disassembly.h"

enum {
	CONTEXT_INSTRUCTIONS = 5,
	ADDRESS_WIDTH = 10,
};

/* The listing of one symbol: the subject, or one that it is inlined into. */
typedef struct {
	Annotation *annotation;
	Function host;
	Disassembly code;
	uint64_t *periods;     /* by instruction */
	VECTOR(Frame) written; /* the frames that head the last instruction, outermost first */
} Listing;

static bool is_same_line(const Frame *a, const Frame *b)
{
	return a->function == b->function && a->file == b->file && a->line == b->line;
}

/* Writes the frames, from the outermost in, that differ from the last instruction's. */
static void write_lines(Listing *listing, const Frame *frames, uint32_t count)
{
	Annotation *annotation = listing->annotation;
	uint32_t node = annotation->subject;
	for (uint32_t depth = 0; depth < count; depth++) {
		const Frame *frame = &frames[count - 1 - depth];
		node = hot_lines_child(&annotation->lines, annotation->view, node, frame);
		if (depth < listing->written.count && is_same_line(frame, &listing->written.items[depth]) &&
		    (depth + 1 < count || count == listing->written.count))
			continue;
		listing->written.count = depth;
		vector_push(&listing->written, *frame);
		if (frame->file || depth) {
			annotation_write_share(annotation, node);
			buffer_fill(&annotation->view->output->buffer, ' ',
			            depth ? 8 + 2 * (ptrdiff_t)depth : 0);
			annotation_write_frame(annotation, frame, depth);
		}
	}
}

static void write_target(const Listing *listing, uint64_t target)
{
	View *view = listing->annotation->view;
	uint32_t count;
	const Frame *frames = profile_frames(
	    view->profile, profile_location(view->profile, listing->host.module, target), &count);
	const Function *function = view_function(view, frames[count - 1].function);
	if (!function->name)
		return;
	Buffer *out = &view->output->buffer;
	buffer_add(out, " <");
	if (function->start != listing->host.start)
		output_add_name(view->output, out, function->name);
	if (target != function->start || function->start == listing->host.start) {
		buffer_add(out, "+0x");
		buffer_add_hex(out, target - function->start, 0, ' ');
	}
	buffer_add_char(out, '>');
}

static void write_instruction(const Listing *listing, size_t index)
{
	Output *output = listing->annotation->view->output;
	const Instruction *instruction = &listing->code.instructions.items[index];
	uint64_t period = listing->periods[index];
	buffer_fill(&output->buffer, ' ', period ? 2 * SHARE_WIDTH : 3 * SHARE_WIDTH);
	if (period)
		output_percent(output, percent_of(period, listing->annotation->total), SHARE_WIDTH);
	buffer_add_char(&output->buffer, ' ');
	buffer_add_hex(&output->buffer, instruction->address, ADDRESS_WIDTH, ' ');
	buffer_add(&output->buffer, ":  ");
	buffer_add_printable(&output->buffer, instruction_text(&listing->code, index));
	if (instruction->target)
		write_target(listing, instruction->target);
	buffer_add_char(&output->buffer, '\n');
}

static bool is_near_hot(const Listing *listing, size_t index, uint64_t least)
{
	size_t end = MIN(index + CONTEXT_INSTRUCTIONS + 1, listing->code.instructions.count);
	for (size_t i = index - MIN(index, CONTEXT_INSTRUCTIONS); i < end; i++) {
		if (listing->periods[i] && listing->periods[i] >= least)
			return true;
	}
	return false;
}

/* Returns the period of the instructions written. */
static uint64_t write_instructions(Listing *listing, uint64_t least)
{
	Annotation *annotation = listing->annotation;
	View *view = annotation->view;
	uint64_t shown = 0;
	for (size_t i = 0, next = 0; i < listing->code.instructions.count; i++) {
		if (!view->options->everything && !is_near_hot(listing, i, least))
			continue;
		uint32_t location = profile_location(view->profile, listing->host.module,
		                                     listing->code.instructions.items[i].address);
		const Frame *frames;
		uint32_t count =
		    hot_lines_frames(&annotation->lines, view, annotation->subject, location, &frames);
		if (!count && !listing->periods[i])
			continue;
		if (next && i > next) {
			annotation_write_gap(annotation);
			listing->written.count = 0;
		}
		next = i + 1;
		write_lines(listing, frames, count);
		write_instruction(listing, i);
		shown += listing->periods[i];
		if (!output_commit(view->output))
			break;
	}
	return shown;
}

static void write_heading(const Listing *listing)
{
	const Annotation *annotation = listing->annotation;
	Output *output = annotation->view->output;
	uint32_t subject = hot_lines_frame(&annotation->lines, annotation->subject)->function;
	buffer_add(&output->buffer, "#\n");
	if (listing->host.name &&
	    listing->host.name != view_function(annotation->view, subject)->name) {
		buffer_add(&output->buffer, "# Inlined into ");
		output_add_name(output, &output->buffer, listing->host.name);
		buffer_add_char(&output->buffer, '\n');
	}
	buffer_add(&output->buffer, "#   Line     Instruction\n");
}

/* Adds to `shown` the period of what it writes. */
static bool write_host(Annotation *annotation, const Hit *hits, size_t count, uint64_t least,
                       uint64_t *shown, GError **error)
{
	Listing listing = {annotation, .host = *view_function(annotation->view, hits->host)};
	if (!disassemble(&listing.code, annotation->module->object, listing.host.start,
	                 listing.host.size, error))
		return false;
	const Instruction *instructions = listing.code.instructions.items;
	g_autofree uint64_t *periods = g_new0(uint64_t, listing.code.instructions.count + 1);
	for (size_t i = 0, at = 0; i < count; i++) {
		while (at + 1 < listing.code.instructions.count &&
		       instructions[at + 1].address <= hits[i].address)
			at++;
		periods[at] += hits[i].weight.period;
	}
	listing.periods = periods;
	write_heading(&listing);
	*shown += write_instructions(&listing, least);
	disassembly_done(&listing.code);
	vector_done(&listing.written);
	return true;
}

uint64_t write_instruction_listing(Annotation *annotation)
{
	const Hit *hits = annotation->hits;
	Periods periods = {0};
	for (size_t i = 0; i < annotation->hit_count; i++)
		vector_push(&periods, hits[i].weight.period);
	uint64_t least = annotation_least_hot(annotation, &periods), shown = 0;

	for (size_t first = 0, end = 0; first < annotation->hit_count; first = end) {
		bool is_hot = false;
		for (; end < annotation->hit_count && hits[end].host == hits[first].host; end++)
			is_hot |= hits[end].weight.period >= least;
		g_autoptr(GError) error = NULL;
		if (is_hot && !write_host(annotation, &hits[first], end - first, least, &shown, &error)) {
			view_note(annotation->view, "cannot disassemble %s: %s", annotation->module->path,
			          error->message);
			return write_source_listing(annotation);
		}
	}
	return annotation->total - shown;
}
