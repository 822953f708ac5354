#include "report/views/rows.h"

#include "base/interner.h"

typedef struct {
	Rows *rows;
	View *view;
	NumberList group_sources; /* an example of each group */
	Interner module_names;
	FlatTable values, tuples, groups, parts, frames, labels;
} Builder;

/* Numbers a list of values, given the number of all but the last. A list starts from 0. */
static uint32_t extend(Builder *builder, uint32_t tuple, uint64_t value)
{
	return 1 + dense_id(&builder->tuples, flat_key(tuple, dense_id(&builder->values, value)));
}

static uint32_t label_group(void *data, uint32_t index)
{
	Builder *builder = data;
	const ViewOptions *options = builder->view->options;
	const Source *source = view_source(builder->view, index);
	const Thread *thread = view_thread(builder->view, index);
	const uint64_t values[] = {
	    [SORT_COMM] = (uintptr_t)thread->comm,
	    [SORT_PID] = thread->tid,
	    [SORT_TID] = thread->tid,
	    [SORT_TGID] = thread->pid,
	    [SORT_CPU] = source->cpu,
	};
	uint32_t tuple = extend(builder, 0, source->event);
	for (size_t i = 0; i < options->sort_count; i++) {
		if (options->sort[i] < G_N_ELEMENTS(values))
			tuple = extend(builder, tuple, values[options->sort[i]]);
	}
	uint32_t group = dense_id(&builder->groups, tuple);
	if (group == builder->group_sources.count)
		vector_push(&builder->group_sources, index);
	return group;
}

/* Copies of an inlined function are one, wherever in their object they were inlined. */
static uint64_t merged_function(Builder *builder, uint32_t index)
{
	const Function *function = view_function(builder->view, index);
	if (!function->inlined)
		return index;
	return flat_key(1 + function->module, dense_id(&builder->values, (uintptr_t)function->name));
}

static uint64_t srcline_value(Builder *builder, const Site *site)
{
	if (!site->file)
		return site->location;
	return flat_key(1 + dense_id(&builder->values, (uintptr_t)site->file), site->line);
}

static uint32_t find_part(Builder *builder, const Site *site)
{
	const ViewOptions *options = builder->view->options;
	const char *module = view_module(builder->view, site->symbol)->name;
	uint32_t tuple = 0;
	for (size_t i = 0; i < options->sort_count; i++) {
		SortKey key = options->sort[i];
		if (key == SORT_DSO && !options_sort_by(options, SORT_SYMBOL))
			tuple = extend(builder, tuple,
			               interner_add(&builder->module_names, module, strlen(module)));
		else if (key == SORT_SYMBOL)
			tuple = extend(builder, tuple, site->symbol);
		else if (key == SORT_INLINE)
			tuple = extend(builder, tuple, merged_function(builder, site->innermost));
		else if (key == SORT_SRCLINE)
			tuple = extend(builder, tuple, srcline_value(builder, site));
		else if (key == SORT_SRCFILE)
			tuple = extend(builder, tuple, (uintptr_t)site->file);
	}
	uint32_t part = dense_id(&builder->parts, tuple);
	if (part == builder->rows->parts.count)
		vector_push(&builder->rows->parts, *site);
	return part;
}

static uint32_t find_frame(Builder *builder, const Site *site)
{
	uint64_t value = merged_function(builder, site->innermost);
	GraphKey key = builder->view->options->graph.key;
	if (key != GRAPH_BY_FUNCTION)
		value = extend(builder, extend(builder, 0, value),
		               key == GRAPH_BY_ADDRESS ? site->location : srcline_value(builder, site));
	uint32_t frame = dense_id(&builder->frames, value);
	if (frame == builder->rows->frames.count)
		vector_push(&builder->rows->frames, *site);
	return frame;
}

static uint32_t find_label(Builder *builder, NodeLabel label)
{
	uint32_t index = dense_id(&builder->labels, flat_key(label.part, label.frame));
	if (index == builder->rows->labels.count)
		vector_push(&builder->rows->labels, label);
	return index;
}

static uint32_t label_frame(void *data, uint32_t location, const Frame *frame)
{
	Builder *builder = data;
	View *view = builder->view;
	Site site = {location, frame->function, frame->function, frame->line, frame->file};
	if (options_sort_by(view->options, SORT_INLINE))
		site.symbol = view_function(view, frame->function)->host;
	bool credited =
	    builder->rows->has_children && selection_shows_function(&view->selection, frame->function);
	return find_label(builder,
	                  (NodeLabel){credited ? find_part(builder, &site) : PROFILE_NONE,
	                              builder->rows->has_graphs ? find_frame(builder, &site) : 0});
}

static uint32_t label_sampled(void *data, uint32_t location)
{
	Builder *builder = data;
	View *view = builder->view;
	uint32_t count;
	const Frame *frames = profile_frames(view->profile, location, &count);
	Site site = {location, frames[count - 1].function, frames[0].function, frames[0].line,
	             frames[0].file};
	/* Without Children an inlined function has no row, so choosing it shows its share of its host.
	 */
	uint32_t owner = options_sort_by(view->options, SORT_INLINE) ? site.innermost : site.symbol;
	bool credited = builder->rows->has_children
	                    ? selection_shows_function(&view->selection, owner)
	                    : selection_shows_location(&view->selection, location);
	return find_label(
	    builder, (NodeLabel){credited ? find_part(builder, &site) : PROFILE_NONE, PROFILE_NONE});
}

/* Where the walk of a group stands with one part. */
typedef struct {
	uint32_t group_node; /* the rest is stale unless this is the group being walked */
	uint32_t row;
	uint32_t depth; /* how many of its nodes enclose the current one */
	uint32_t innermost_entry;
} PartState;

typedef struct {
	Rows *rows;
	bool every_node; /* gets an entry, for the samples in which it is its row's innermost */
	PartState *parts;
	NumberList enclosing_entries;
} Summer;

static void enter_node(Summer *summer, PartState *part, uint32_t node, bool sampled)
{
	Rows *rows = summer->rows;
	Row *row = &rows->rows.items[part->row];
	Weight total = rows->tree.nodes.items[node].total;
	bool outermost = part->depth++ == 0;
	if (outermost)
		weight_add(&row->children, total);
	if (sampled)
		weight_add(&row->self, total);
	if (!rows->has_graphs || !(outermost || sampled || summer->every_node))
		return;

	vector_push(&rows->entries, (Entry){node, row->first_entry, total});
	row->first_entry = rows->entries.count - 1;
	if (summer->every_node) {
		if (!outermost) {
			Entry *enclosing = &rows->entries.items[part->innermost_entry];
			enclosing->weight = weight_less(enclosing->weight, total);
		}
		vector_push(&summer->enclosing_entries, part->innermost_entry);
		part->innermost_entry = row->first_entry;
	}
}

static void sum_group(Summer *summer, uint32_t group_node, uint32_t source, uint32_t event)
{
	Rows *rows = summer->rows;
	for (Walk walk = {.node = group_node}; call_tree_walk(&rows->tree, group_node, &walk);) {
		NodeLabel label = rows->labels.items[rows->tree.nodes.items[walk.node].label];
		if (label.part == PROFILE_NONE)
			continue;
		PartState *part = &summer->parts[label.part];
		if (part->group_node != group_node) {
			*part = (PartState){.group_node = group_node, .row = rows->rows.count};
			vector_push(&rows->rows,
			            (Row){event, source, label.part, PROFILE_NONE, .rank = part->row});
		}
		if (!walk.leaving) {
			enter_node(summer, part, walk.node, label.frame == PROFILE_NONE);
			continue;
		}
		part->depth--;
		NumberList *enclosing = &summer->enclosing_entries;
		if (enclosing->count)
			part->innermost_entry = enclosing->items[--enclosing->count];
	}
}

static int compare_rows(const void *left, const void *right)
{
	const Row *a = left, *b = right;
	if (a->event != b->event)
		return a->event < b->event ? -1 : 1;
	int order = weight_compare(a->children, b->children);
	return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static void sum_rows(const Builder *builder)
{
	Rows *rows = builder->rows;
	g_autofree PartState *parts = g_new0(PartState, rows->parts.count + 1);
	Summer summer = {rows, builder->view->options->graph.callee_first, parts, {0}};
	const CallNode *nodes = rows->tree.nodes.items;
	for (uint32_t node = nodes[0].first_child; node != PROFILE_NONE;
	     node = nodes[node].next_sibling) {
		uint32_t source = builder->group_sources.items[nodes[node].label];
		sum_group(&summer, node, source, view_source(builder->view, source)->event);
	}
	vector_done(&summer.enclosing_entries);
	if (rows->rows.count)
		qsort(rows->rows.items, rows->rows.count, sizeof(Row), compare_rows);
}

void rows_build(Rows *rows, View *view, bool with_children)
{
	bool has_chains = false;
	for (size_t i = 0; i < view->totals.count; i++)
		has_chains |= view_event(view, i)->has_chains;
	*rows = (Rows){
	    .has_children = has_chains && with_children,
	    .has_graphs = has_chains && view->options->graph.style != GRAPH_NONE,
	};
	Builder builder = {.rows = rows, .view = view};
	Labeller labeller = {label_group, rows->has_children || rows->has_graphs ? label_frame : NULL,
	                     label_sampled, &builder};
	call_tree_build(&rows->tree, view->profile, &view->shown, &labeller);
	sum_rows(&builder);

	vector_done(&builder.group_sources);
	interner_done(&builder.module_names);
	FlatTable *tables[] = {&builder.values, &builder.tuples, &builder.groups,
	                       &builder.parts,  &builder.frames, &builder.labels};
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		flat_table_done(tables[i]);
}

void rows_done(Rows *rows)
{
	call_tree_done(&rows->tree);
	vector_done(&rows->labels);
	vector_done(&rows->parts);
	vector_done(&rows->frames);
	vector_done(&rows->entries);
	vector_done(&rows->rows);
}

void site_add_srcline(const View *view, Buffer *buffer, const Site *site)
{
	const Function *host = view_function(view, view_function(view, site->symbol)->host);
	uint64_t address = view->profile->locations.items[site->location].address;
	if (site->file) {
		view_add_srcline(view, buffer, site->file, site->line);
	} else if (host->name) {
		output_add_name(view->output, buffer, host->name);
		buffer_add_char(buffer, '+');
		buffer_add_unsigned(buffer, address - host->start, 0, ' ');
	} else {
		buffer_add_printable(buffer, view_module(view, site->symbol)->name);
		buffer_add_char(buffer, '[');
		buffer_add_hex(buffer, address, 0, ' ');
		buffer_add_char(buffer, ']');
	}
}
