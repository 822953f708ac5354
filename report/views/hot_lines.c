#include "report/views/hot_lines.h"

#include "report/views/suggest.h"

static uint32_t find_label(HotLines *lines, const View *view, const Frame *frame)
{
	const Function *function = view_function(view, frame->function);
	uint32_t name = dense_id(&lines->pointers, (uintptr_t)function->name);
	uint32_t file = dense_id(&lines->pointers, (uintptr_t)frame->file);
	uint64_t key = flat_key(dense_id(&lines->places, flat_key(name, function->module)),
	                        dense_id(&lines->places, flat_key(file, frame->line)));
	uint32_t label = dense_id(&lines->labels, key);
	if (label == lines->frames.count)
		vector_push(&lines->frames, *frame);
	return label;
}

static uint32_t add_weight(HotLines *lines, uint32_t parent, uint32_t label, Weight weight)
{
	CallTree *tree = &lines->tree;
	uint32_t node = flat_table_intern(&lines->children, flat_key(parent, label), tree->nodes.count);
	if (node == tree->nodes.count)
		call_tree_add(tree, parent, label);
	weight_add(&tree->nodes.items[node].total, weight);
	return node;
}

static void add_location(HotLines *lines, View *view, uint32_t location, Weight weight)
{
	uint32_t count;
	const Frame *frames = profile_frames(view->profile, location, &count);
	uint32_t host = frames[count - 1].function;
	while (count && !function_name_matches(view_function(view, frames[count - 1].function)->name,
	                                       view->options->annotate))
		count--;
	if (!count)
		return;
	Frame subject = {.function = frames[count - 1].function};
	uint32_t node = add_weight(lines, 0, find_label(lines, view, &subject), weight);
	vector_push(&lines->hits,
	            (Hit){node, host, view->profile->locations.items[location].address, weight});
	while (count--)
		node = add_weight(lines, node, find_label(lines, view, &frames[count]), weight);
}

static int compare_hits(const void *left, const void *right)
{
	const Hit *a = left, *b = right;
	uint64_t first = flat_key(a->subject, a->host), second = flat_key(b->subject, b->host);
	if (first != second)
		return first < second ? -1 : 1;
	return (a->address > b->address) - (a->address < b->address);
}

static bool fail_unsampled(View *view, GError **error)
{
	const char *wanted = view->options->annotate;
	g_autoptr(GPtrArray) names = function_names(view->profile);
	for (guint i = 0; i < names->len; i++) {
		if (function_name_matches(names->pdata[i], wanted))
			return fail(error, DBG_ERROR_ABSENT,
			            "--annotate: no sample shown was taken in '%s' itself; to see what it "
			            "calls, use -S instead",
			            wanted);
	}
	g_autofree char *nearest = suggest_names(wanted, names);
	return fail(error, DBG_ERROR_ABSENT, "--annotate: no sampled function matches '%s'%s", wanted,
	            nearest);
}

bool hot_lines_build(HotLines *lines, View *view, GError **error)
{
	*lines = (HotLines){0};
	const Profile *profile = view->profile;
	g_autofree Weight *weights = g_new0(Weight, profile->locations.count + 1);
	for (size_t i = 0; i < view->shown.count; i++) {
		const Sum *sum = &view->shown.items[i];
		weight_add(&weights[profile->stacks.items[sum->stack].location], sum->weight);
	}
	call_tree_add(&lines->tree, PROFILE_NONE, 0);
	for (uint32_t location = 0; location < profile->locations.count; location++) {
		if (weights[location].samples)
			add_location(lines, view, location, weights[location]);
	}
	if (!lines->hits.count)
		return fail_unsampled(view, error);
	qsort(lines->hits.items, lines->hits.count, sizeof(Hit), compare_hits);
	return true;
}

void hot_lines_done(HotLines *lines)
{
	call_tree_done(&lines->tree);
	vector_done(&lines->frames);
	vector_done(&lines->hits);
	flat_table_done(&lines->pointers);
	flat_table_done(&lines->places);
	flat_table_done(&lines->labels);
	flat_table_done(&lines->children);
}

uint32_t hot_lines_child(HotLines *lines, const View *view, uint32_t node, const Frame *frame)
{
	return flat_table_get(&lines->children, flat_key(node, find_label(lines, view, frame)));
}

uint32_t hot_lines_frames(const HotLines *lines, View *view, uint32_t subject, uint32_t location,
                          const Frame **frames)
{
	uint32_t count;
	*frames = profile_frames(view->profile, location, &count);
	const char *name = view_function(view, hot_lines_frame(lines, subject)->function)->name;
	while (count && view_function(view, (*frames)[count - 1].function)->name != name)
		count--;
	return count;
}
