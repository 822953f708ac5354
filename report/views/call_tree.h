/* The summed stacks as one tree of frames, inlined ones included, with totals.
 *
 * The view says what makes two frames the same by giving them labels: siblings of one label are one
 * node. Node 0 is the top. Its children stand for groups of sources, and theirs are the outermost
 * frames. A parent has a lower index than its children. */
#pragma once

#include "report/views/summary.h"

typedef struct {
	uint32_t label;
	uint32_t parent, first_child, next_sibling; /* or PROFILE_NONE */
	Weight total;                               /* of the samples that pass through */
} CallNode;

typedef struct {
	VECTOR(CallNode) nodes;
	NumberList ends; /* for each sum, the node at which it ends */
} CallTree;

/* Each is asked once about a source or a location. */
typedef struct {
	/* Groups are numbered densely from 0. If NULL, all sources are one group. */
	uint32_t (*group)(void *data, uint32_t source);
	/* If NULL, the tree has no frames. */
	uint32_t (*frame)(void *data, uint32_t location, const Frame *frame);
	/* If not NULL, each stack ends in one more node, for the sampled address itself. */
	uint32_t (*sampled)(void *data, uint32_t location);
	void *data;
} Labeller;

void call_tree_build(CallTree *tree, Profile *profile, const Sums *sums, const Labeller *labeller);
void call_tree_done(CallTree *tree);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CallTree, call_tree_done)

/* Adds a node with no weight. `parent` may be PROFILE_NONE. */
uint32_t call_tree_add(CallTree *tree, uint32_t parent, uint32_t label);

/* A walk in depth that visits each node twice: entering, and leaving. Start it at (Walk){top}. */
typedef struct {
	uint32_t node;
	bool leaving;
} Walk;

/* Visits only what is below `top`, and returns false when that is done. */
static inline bool call_tree_walk(const CallTree *tree, uint32_t top, Walk *walk)
{
	const CallNode *node = &tree->nodes.items[walk->node];
	uint32_t next = walk->leaving ? node->next_sibling : node->first_child;
	if (next != PROFILE_NONE)
		*walk = (Walk){next, false};
	else
		*walk = (Walk){walk->leaving ? node->parent : walk->node, true};
	return walk->node != top;
}
