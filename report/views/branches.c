#include "report/views/branches.h"

void branches_init(Branches *branches, Rows *rows, bool callee_first, bool merge_recursion)
{
	*branches = (Branches){
	    .rows = rows,
	    .callee_first = callee_first,
	    .merge_recursion = merge_recursion,
	    .tree_size = rows->tree.nodes.count,
	    .node_slots = g_new0(uint32_t, rows->tree.nodes.count),
	    .frame_slots = g_new0(uint32_t, rows->frames.count + 1),
	};
}

void branches_done(Branches *branches)
{
	vector_done(&branches->branches);
	vector_done(&branches->path);
	vector_done(&branches->members);
	vector_done(&branches->unsorted);
	vector_done(&branches->unvisited);
	vector_done(&branches->originals);
	g_free(branches->node_slots);
	g_free(branches->frame_slots);
}

static inline CallNode *node_at(const Branches *branches, uint32_t node)
{
	return &branches->rows->tree.nodes.items[node];
}

static inline bool is_group(const Branches *branches, uint32_t node)
{
	return node_at(branches, node)->parent == 0;
}

/* PROFILE_NONE for a sampled address. */
static inline uint32_t frame_of(const Branches *branches, uint32_t node)
{
	return branches->rows->labels.items[node_at(branches, node)->label].frame;
}

static inline uint32_t copy_of(const Branches *branches, uint32_t node)
{
	if (!branches->originals.count || node >= branches->tree_size)
		return PROFILE_NONE;
	uint32_t slot = branches->node_slots[node];
	bool valid = slot < branches->originals.count && branches->originals.items[slot] == node;
	return valid ? branches->tree_size + slot : PROFILE_NONE;
}

/* Copies the frames from the outermost to `node`, as far as they are not copied yet. */
static uint32_t copy_path(Branches *branches, uint32_t node)
{
	NumberList *missing = &branches->unvisited;
	for (; !is_group(branches, node) && copy_of(branches, node) == PROFILE_NONE;
	     node = node_at(branches, node)->parent)
		vector_push(missing, node);
	uint32_t copy = copy_of(branches, node);
	while (missing->count) {
		node = missing->items[--missing->count];
		copy = call_tree_add(&branches->rows->tree, copy, node_at(branches, node)->label);
		branches->node_slots[node] = branches->originals.count;
		vector_push(&branches->originals, node);
	}
	return copy;
}

/* Adds a node with those of its samples that the copies do not account for. */
static inline void add_callee(Branches *branches, uint32_t node)
{
	Weight weight = node_at(branches, node)->total;
	uint32_t copy = copy_of(branches, node);
	if (copy != PROFILE_NONE)
		weight = weight_less(weight, node_at(branches, copy)->total);
	if (!weight.samples)
		return;
	vector_push(&branches->members, (Member){node, frame_of(branches, node), weight});
	/* A branch's members lie all over the tree, and their children are wanted next. */
	uint32_t child = node_at(branches, node)->first_child;
	if (child < branches->tree_size) {
		__builtin_prefetch(node_at(branches, child));
		__builtin_prefetch(&branches->node_slots[child]);
	}
}

/* With callers first, the row's own samples show their whole chains, and the others show what lies
 * below the row's outermost frame. */
static void start_from_callers(Branches *branches, const Row *row)
{
	const Entry *entries = branches->rows->entries.items;
	for (uint32_t i = row->first_entry; i != PROFILE_NONE; i = entries[i].next) {
		if (frame_of(branches, entries[i].node) == PROFILE_NONE) {
			uint32_t copy = copy_path(branches, node_at(branches, entries[i].node)->parent);
			weight_add(&node_at(branches, copy)->total, entries[i].weight);
		}
	}
	for (size_t copy = branches->rows->tree.nodes.count; copy-- > branches->tree_size;) {
		const CallNode *node = node_at(branches, copy);
		if (node->parent == PROFILE_NONE)
			add_callee(branches, copy);
		else
			weight_add(&node_at(branches, node->parent)->total, node->total);
	}
	for (uint32_t i = row->first_entry; i != PROFILE_NONE; i = entries[i].next) {
		if (frame_of(branches, entries[i].node) != PROFILE_NONE)
			add_callee(branches, entries[i].node);
	}
}

/* Members from `first` on that reach the same caller become one. */
static void add_caller(Branches *branches, size_t first, Member member)
{
	uint32_t *slot = &branches->node_slots[member.node];
	if (*slot >= first && *slot < branches->members.count &&
	    branches->members.items[*slot].node == member.node) {
		weight_add(&branches->members.items[*slot].weight, member.weight);
	} else {
		*slot = branches->members.count;
		member.frame = frame_of(branches, member.node);
		vector_push(&branches->members, member);
		__builtin_prefetch(node_at(branches, node_at(branches, member.node)->parent));
	}
}

static void start_from_callees(Branches *branches, const Row *row)
{
	const Entry *entries = branches->rows->entries.items;
	for (uint32_t i = row->first_entry; i != PROFILE_NONE; i = entries[i].next) {
		uint32_t node = entries[i].node;
		if (frame_of(branches, node) == PROFILE_NONE)
			node = node_at(branches, node)->parent;
		if (entries[i].weight.samples)
			add_caller(branches, 0, (Member){.node = node, .weight = entries[i].weight});
	}
}

/* Puts each branch's members side by side. */
static void sort_members(Branches *branches, Fork fork, size_t first)
{
	Branch *all = branches->branches.items;
	for (size_t i = fork.first, place = first; i < fork.first + fork.count; i++) {
		all[i].first_member = place;
		place += all[i].member_count;
		all[i].member_count = 0;
	}
	branches->unsorted.count = 0;
	for (size_t i = first; i < branches->members.count; i++)
		vector_push(&branches->unsorted, branches->members.items[i]);
	for (size_t i = 0; i < branches->unsorted.count; i++) {
		Member member = branches->unsorted.items[i];
		Branch *branch = &all[branches->frame_slots[member.frame]];
		branches->members.items[branch->first_member + branch->member_count++] = member;
	}
}

/* Makes branches of the members from `first` on. */
static Fork group_members(Branches *branches, size_t first)
{
	Fork fork = {.first = branches->branches.count};
	for (size_t i = first; i < branches->members.count; i++) {
		const Member *member = &branches->members.items[i];
		uint32_t frame = member->frame;
		uint32_t *slot = &branches->frame_slots[frame];
		if (*slot - fork.first >= fork.count || branches->branches.items[*slot].frame != frame) {
			*slot = fork.first + fork.count++;
			vector_push(&branches->branches, (Branch){.frame = frame, .first_member = first});
		}
		branches->branches.items[*slot].member_count++;
		weight_add(&branches->branches.items[*slot].weight, member->weight);
		weight_add(&fork.weight, member->weight);
	}
	if (fork.count > 1)
		sort_members(branches, fork, first);
	return fork;
}

Fork branches_start(Branches *branches, const Row *row)
{
	branches_return(branches, (BranchMark){0});
	branches->rows->tree.nodes.count = branches->tree_size;
	branches->originals.count = 0;
	if (branches->callee_first)
		start_from_callees(branches, row);
	else
		start_from_callers(branches, row);
	return group_members(branches, 0);
}

static void move_to_callees(Branches *branches, uint32_t node, PathStep *step)
{
	for (;;) {
		for (uint32_t child = node_at(branches, node)->first_child; child != PROFILE_NONE;
		     child = node_at(branches, child)->next_sibling) {
			uint32_t frame = frame_of(branches, child);
			if (branches->merge_recursion && frame == step->frame)
				vector_push(&branches->unvisited, child);
			else if (frame != PROFILE_NONE)
				add_callee(branches, child);
		}
		if (!branches->unvisited.count)
			return;
		node = branches->unvisited.items[--branches->unvisited.count];
		step->recurs = true;
	}
}

static void move_to_caller(Branches *branches, size_t first, Member member, PathStep *step)
{
	for (;;) {
		member.node = node_at(branches, member.node)->parent;
		if (is_group(branches, member.node))
			return;
		if (!branches->merge_recursion || frame_of(branches, member.node) != step->frame)
			break;
		step->recurs = true;
	}
	add_caller(branches, first, member);
}

Fork branches_follow(Branches *branches, Branch branch)
{
	for (size_t base = branches->members.count;;) {
		size_t first = branches->members.count;
		PathStep step = {.frame = branch.frame};
		for (uint32_t i = 0; i < branch.member_count; i++) {
			Member member = branches->members.items[branch.first_member + i];
			if (branches->callee_first)
				move_to_caller(branches, first, member, &step);
			else
				move_to_callees(branches, member.node, &step);
		}
		vector_push(&branches->path, step);
		Fork fork = group_members(branches, first);
		if (fork.count != 1 || fork.weight.samples != branch.weight.samples)
			return fork;

		/* Reuse the space, or a long chain would hold its members once per frame. */
		branch = branches->branches.items[--branches->branches.count];
		memmove(&branches->members.items[base], &branches->members.items[first],
		        branch.member_count * sizeof(Member));
		branch.first_member = base;
		branches->members.count = base + branch.member_count;
	}
}

static int compare_branches(const void *left, const void *right)
{
	const Branch *a = left, *b = right;
	int order = weight_compare(a->weight, b->weight);
	return order ? order : (a->frame > b->frame) - (a->frame < b->frame);
}

void branches_prune(Branches *branches, Fork *fork, uint64_t least)
{
	Branch *all = branches->branches.items;
	uint32_t kept = 0;
	for (uint32_t i = fork->first; i < fork->first + fork->count; i++) {
		if (all[i].weight.period >= least)
			all[fork->first + kept++] = all[i];
	}
	fork->count = kept;
	if (kept > 1)
		qsort(&all[fork->first], kept, sizeof(Branch), compare_branches);
}
