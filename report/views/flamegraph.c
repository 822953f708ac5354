/* One HTML file that needs nothing else: the page, the call tree as JSON, and the script that draws
 * it. flamegraph.js describes the data. */
#include "report/views/call_tree.h"
#include "report/views/view.h"

/* Defines a string that holds a file of the source tree. It is global because link-time
 * optimization may put its users in another object. */
#define EMBED(name, path)                                                                          \
	__asm__(".pushsection .rodata\n.globl " #name "\n" #name ": .incbin \"" path                   \
	        "\"\n.byte 0\n.popsection");                                                           \
	extern const char name[] /* NOLINT(bugprone-macro-parentheses) */

EMBED(flamegraph_page, "report/views/flamegraph.html");
EMBED(flamegraph_script, "report/views/flamegraph.js");

enum {
	FLAG_INLINED = 1,
	FLAG_KERNEL = 2,
};

typedef struct {
	View *view;
	Buffer strings, functions, frames; /* the items of JSON arrays */
	Buffer text;
	FlatTable string_ids, function_ids, line_ids, frame_ids;
} Tables;

static void add_item(Buffer *array, uint64_t number)
{
	buffer_add_unsigned(array, number, 0, ' ');
	buffer_add_char(array, ',');
}

/* With no '<' left in it, no name can end the script element or open a comment there. */
static void add_text_item(Buffer *array, Buffer *printable)
{
	g_auto(Buffer) json = {0};
	buffer_add_json(&json, buffer_string(printable));
	for (const char *at = buffer_string(&json), *end; *at; at = end + (*end == '<')) {
		end = strchrnul(at, '<');
		buffer_add_bytes(array, at, end - at);
		buffer_add(array, *end ? "\\u003c" : ",");
	}
	printable->count = 0;
}

/* `text` lasts as long as the profile, and may be NULL. */
static uint32_t string_id(Tables *tables, const char *text)
{
	size_t known = tables->string_ids.count;
	uint32_t id = dense_id(&tables->string_ids, (uintptr_t)text);
	if (id == known) {
		buffer_add_printable(&tables->text, text ? text : "");
		add_text_item(&tables->strings, &tables->text);
	}
	return id;
}

static uint32_t function_id(Tables *tables, uint32_t index)
{
	const Function *function = view_function(tables->view, index);
	const Module *module = view_module(tables->view, index);
	uint32_t name = string_id(tables, function->name);
	size_t known = tables->function_ids.count;
	uint32_t id =
	    dense_id(&tables->function_ids, flat_key(name, 2 * function->module + function->inlined));
	if (id == known) {
		add_item(&tables->functions, name);
		add_item(&tables->functions, string_id(tables, module->name));
		add_item(&tables->functions,
		         (function->inlined ? FLAG_INLINED : 0) | (module->in_kernel ? FLAG_KERNEL : 0));
	}
	return id;
}

static uint32_t label_frame(void *data, G_GNUC_UNUSED uint32_t location, const Frame *frame)
{
	Tables *tables = data;
	uint32_t function = function_id(tables, frame->function), file = string_id(tables, frame->file);
	size_t known = tables->frame_ids.count;
	uint32_t line = dense_id(&tables->line_ids, flat_key(file, frame->line));
	uint32_t id = dense_id(&tables->frame_ids, flat_key(function, line));
	if (id == known) {
		add_item(&tables->frames, function);
		add_item(&tables->frames, file);
		add_item(&tables->frames, frame->line);
	}
	return id;
}

static void end_array(Buffer *out)
{
	out->count -= out->count && vector_last(out) == ',';
	buffer_add(out, "],\n");
}

static void write_array(Output *output, const char *key, const Buffer *items)
{
	buffer_printf(&output->buffer, "\"%s\":[", key);
	buffer_add_slice(&output->buffer, items, buffer_since(items, 0));
	end_array(&output->buffer);
	output_commit(output);
}

static void write_tree(const View *view, const CallTree *tree)
{
	Buffer *out = &view->output->buffer;
	buffer_add(out, "\"nodes\":[");
	for (size_t i = 0; i < tree->nodes.count && output_commit(view->output); i++) {
		add_item(out, i ? i - tree->nodes.items[i].parent : 0);
		add_item(out, tree->nodes.items[i].label);
	}
	end_array(out);
	buffer_add(out, "\"sums\":[");
	for (size_t i = 0; i < view->shown.count && output_commit(view->output); i++) {
		const Sum *sum = &view->shown.items[i];
		add_item(out, view_source(view, sum->source)->event);
		add_item(out, view_source(view, sum->source)->thread);
		add_item(out, tree->ends.items[i]);
		add_item(out, sum->weight.samples);
		add_item(out, sum->weight.period);
	}
	end_array(out);
}

static void write_data(View *view)
{
	Tables tables = {.view = view};
	string_id(&tables, NULL);
	g_auto(CallTree) tree;
	call_tree_build(&tree, view->profile, &view->shown,
	                &(Labeller){.frame = label_frame, .data = &tables});
	g_auto(Buffer) events = {0};
	for (size_t i = 0; i < view->totals.count; i++)
		add_item(&events, string_id(&tables, view_event(view, i)->name));
	g_auto(Buffer) threads = {0};
	for (size_t i = 0; i < view->profile->threads.count; i++) {
		const Thread *thread = &view->profile->threads.items[i];
		add_item(&threads, string_id(&tables, thread->comm));
		add_item(&threads, MAX(thread->tid, 0));
	}

	write_tree(view, &tree);
	write_array(view->output, "events", &events);
	write_array(view->output, "threads", &threads);
	write_array(view->output, "frames", &tables.frames);
	write_array(view->output, "functions", &tables.functions);
	buffer_add(&view->output->buffer, "\"strings\":[");
	buffer_add_slice(&view->output->buffer, &tables.strings, (Slice){0, tables.strings.count - 1});
	buffer_add_char(&view->output->buffer, ']');

	Buffer *buffers[] = {&tables.strings, &tables.functions, &tables.frames, &tables.text};
	FlatTable *ids[] = {&tables.string_ids, &tables.function_ids, &tables.line_ids,
	                    &tables.frame_ids};
	for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
		buffer_done(buffers[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
		flat_table_done(ids[i]);
}

static bool write_flamegraph(View *view, G_GNUC_UNUSED GError **error)
{
	Buffer *out = &view->output->buffer;
	buffer_add(out, flamegraph_page);
	buffer_add(out, "<script id=\"data\" type=\"application/json\">{");
	write_data(view);
	buffer_add(out, "}</script>\n<script>\n");
	buffer_add(out, flamegraph_script);
	buffer_add(out, "</script>\n");
	return true;
}

const Format FORMAT_FLAMEGRAPH = {"flamegraph", .needs_lines = true, .needs_threads = true,
                                  .is_file = true, .write = write_flamegraph};
