#include "report/views/call_tree.h"

/* The node that a stack was last given, and in which group. */
typedef struct {
	uint32_t group_node; /* 0 if none yet */
	uint32_t node;
} Placement;

typedef struct {
	CallTree *tree;
	Profile *profile;
	const Labeller *labeller;
	FlatTable later_children; /* most nodes have one child, which is found without hashing */
	Placement *placements;    /* by stack */
	NumberList unplaced;
	NumberList labels;       /* per location: a count, then its frames' labels, outermost first */
	NumberList label_starts; /* by location */
	NumberList sampled_labels;
} Builder;

uint32_t call_tree_add(CallTree *tree, uint32_t parent, uint32_t label)
{
	uint32_t index = tree->nodes.count;
	CallNode node = {label, parent, PROFILE_NONE, PROFILE_NONE, {0}};
	if (parent != PROFILE_NONE) {
		/* The first child stays first. */
		uint32_t *link = &tree->nodes.items[parent].first_child;
		if (*link != PROFILE_NONE)
			link = &tree->nodes.items[*link].next_sibling;
		node.next_sibling = *link;
		*link = index;
	}
	vector_push(&tree->nodes, node);
	return index;
}

static uint32_t find_child(Builder *builder, uint32_t parent, uint32_t label)
{
	CallTree *tree = builder->tree;
	uint32_t child = tree->nodes.items[parent].first_child;
	if (child != PROFILE_NONE && tree->nodes.items[child].label != label)
		child =
		    flat_table_intern(&builder->later_children, flat_key(parent, label), tree->nodes.count);
	return child < tree->nodes.count ? child : call_tree_add(tree, parent, label);
}

static const uint32_t *location_labels(Builder *builder, uint32_t location)
{
	uint32_t *start = number_list_slot(&builder->label_starts, location);
	if (*start == PROFILE_NONE) {
		const Labeller *labeller = builder->labeller;
		uint32_t count;
		const Frame *frames = profile_frames(builder->profile, location, &count);
		*start = builder->labels.count;
		vector_push(&builder->labels, count);
		while (count--)
			vector_push(&builder->labels,
			            labeller->frame(labeller->data, location, &frames[count]));
	}
	return &builder->labels.items[*start];
}

static uint32_t place_stack(Builder *builder, uint32_t group_node, uint32_t stack)
{
	const Stack *stacks = builder->profile->stacks.items;
	Placement *placements = builder->placements;
	for (; stack != PROFILE_NONE && placements[stack].group_node != group_node;
	     stack = stacks[stack].caller)
		vector_push(&builder->unplaced, stack);

	uint32_t node = stack == PROFILE_NONE ? group_node : placements[stack].node;
	while (builder->unplaced.count) {
		stack = builder->unplaced.items[--builder->unplaced.count];
		const uint32_t *labels = location_labels(builder, stacks[stack].location);
		for (uint32_t i = 1; i <= labels[0]; i++)
			node = find_child(builder, node, labels[i]);
		placements[stack] = (Placement){group_node, node};
	}
	return node;
}

static uint32_t place_sum(Builder *builder, uint32_t node, const Sum *sum)
{
	const Labeller *labeller = builder->labeller;
	if (labeller->frame)
		node = place_stack(builder, node, sum->stack);
	if (labeller->sampled) {
		uint32_t location = builder->profile->stacks.items[sum->stack].location;
		uint32_t *label = number_list_slot(&builder->sampled_labels, location);
		if (*label == PROFILE_NONE)
			*label = labeller->sampled(labeller->data, location);
		node = find_child(builder, node, *label);
	}
	weight_add(&builder->tree->nodes.items[node].total, sum->weight);
	return node;
}

/* Chains each group's sums, in order, from `firsts[group]` through `links`. Placing one group at a
 * time lets a stack remember a single node. */
static void chain_groups(const Sums *sums, const Labeller *labeller, NumberList *firsts,
                         uint32_t *links)
{
	NumberList groups = {0}, lasts = {0};
	for (uint32_t i = 0; i < sums->count; i++) {
		uint32_t source = sums->items[i].source;
		uint32_t *group = number_list_slot(&groups, source);
		if (*group == PROFILE_NONE)
			*group = labeller->group ? labeller->group(labeller->data, source) : 0;
		uint32_t *last = number_list_slot(&lasts, *group);
		*(*last == PROFILE_NONE ? number_list_slot(firsts, *group) : &links[*last]) = i;
		*last = i;
		links[i] = PROFILE_NONE;
	}
	vector_done(&groups);
	vector_done(&lasts);
}

void call_tree_build(CallTree *tree, Profile *profile, const Sums *sums, const Labeller *labeller)
{
	*tree = (CallTree){0};
	g_autofree Placement *placements = g_new0(Placement, profile->stacks.count + 1);
	Builder builder = {tree, profile, labeller, .placements = placements};
	vector_reserve(&tree->nodes, 2 * profile->stacks.count + 1);
	call_tree_add(tree, PROFILE_NONE, 0);

	/* Each sum's slot holds its link until it is placed. */
	number_list_slot(&tree->ends, sums->count);
	NumberList firsts = {0};
	chain_groups(sums, labeller, &firsts, tree->ends.items);
	for (uint32_t group = 0; group < firsts.count; group++) {
		uint32_t group_node = call_tree_add(tree, 0, group);
		for (uint32_t i = firsts.items[group], next; i != PROFILE_NONE; i = next) {
			next = tree->ends.items[i];
			tree->ends.items[i] = place_sum(&builder, group_node, &sums->items[i]);
		}
	}
	CallNode *nodes = tree->nodes.items;
	for (size_t i = tree->nodes.count - 1; i > 0; i--)
		weight_add(&nodes[nodes[i].parent].total, nodes[i].total);

	vector_done(&firsts);
	flat_table_done(&builder.later_children);
	vector_done(&builder.unplaced);
	vector_done(&builder.labels);
	vector_done(&builder.label_starts);
	vector_done(&builder.sampled_labels);
}

void call_tree_done(CallTree *tree)
{
	vector_done(&tree->nodes);
	vector_done(&tree->ends);
}
