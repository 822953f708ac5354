/* The samples taken in the function to annotate, by source line.
 *
 * They form a tree. Under the top are the subjects: the functions that match, by name and object.
 * Under each are its lines, and under a line the lines of what was inlined there, and so on. */
#pragma once

#include "report/views/call_tree.h"
#include "report/views/view.h"

/* A sampled address within a subject. */
typedef struct {
	uint32_t subject; /* its node */
	uint32_t host;    /* the symbol that holds the address */
	uint64_t address;
	Weight weight;
} Hit;

typedef struct {
	CallTree tree;
	VECTOR(Frame) frames; /* by label */
	VECTOR(Hit) hits;     /* ordered by subject, host and address */
	FlatTable pointers, places, labels, children;
} HotLines;

/* Fails with DBG_ERROR_ABSENT, and suggestions, if no sample was taken in such a function. */
bool hot_lines_build(HotLines *lines, View *view, GError **error);
void hot_lines_done(HotLines *lines);

static inline const Frame *hot_lines_frame(const HotLines *lines, uint32_t node)
{
	return &lines->frames.items[lines->tree.nodes.items[node].label];
}

/* The child of `node` for that frame's line; PROFILE_NONE if it has no samples or `node` is that.
 */
uint32_t hot_lines_child(HotLines *lines, const View *view, uint32_t node, const Frame *frame);

/* A location's frames from the innermost to the subject's outermost; 0 if it is not among them. */
uint32_t hot_lines_frames(const HotLines *lines, View *view, uint32_t subject, uint32_t location,
                          const Frame **frames);
