/* A row's call graph, unfolded from the call tree one branch at a time.
 *
 * A branch is a set of the tree's nodes that show as the same frame. Following it moves them all to
 * their children, or to their parents when callees come first, so branches that are never followed
 * cost nothing. Everything lives on stacks: take a mark, and go back to it when done. */
#pragma once

#include "report/views/rows.h"

typedef struct {
	uint32_t node, frame;
	Weight weight;
} Member;

typedef struct {
	uint32_t frame;
	uint32_t first_member, member_count;
	Weight weight;
} Branch;

/* The branches that go on from one point, and their weight together. */
typedef struct {
	uint32_t first, count;
	Weight weight;
} Fork;

typedef struct {
	uint32_t frame;
	bool recurs; /* calls to itself were merged into it */
} PathStep;

typedef struct {
	Rows *rows;
	bool callee_first, merge_recursion;
	VECTOR(Branch) branches;
	VECTOR(PathStep) path; /* the frames followed */

	/* Private. */
	VECTOR(Member) members, unsorted;
	NumberList unvisited;
	size_t tree_size;      /* nodes past this are copies: the paths of the row's own samples */
	NumberList originals;  /* by copy */
	uint32_t *node_slots;  /* by node: its copy, or its member. Stale unless that points back. */
	uint32_t *frame_slots; /* by frame: its branch, likewise */
} Branches;

void branches_init(Branches *branches, Rows *rows, bool callee_first, bool merge_recursion);
void branches_done(Branches *branches);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Branches, branches_done)

/* Forgets the previous row, and returns the first frames of this one's chains. */
Fork branches_start(Branches *branches, const Row *row);

/* Adds frames to `path` for as long as all the branch's samples stay together. */
Fork branches_follow(Branches *branches, Branch branch);

/* Leaves in the fork the branches of at least that period, the heaviest first. */
void branches_prune(Branches *branches, Fork *fork, uint64_t least);

typedef struct {
	size_t branches, members, path;
} BranchMark;

static inline BranchMark branches_mark(const Branches *branches)
{
	return (BranchMark){branches->branches.count, branches->members.count, branches->path.count};
}

static inline void branches_return(Branches *branches, BranchMark mark)
{
	branches->branches.count = mark.branches;
	branches->members.count = mark.members;
	branches->path.count = mark.path;
}
