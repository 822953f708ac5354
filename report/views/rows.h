/* The rows of the report: the call tree, labelled by the sort keys and summed.
 *
 * Each stack ends in a node of its own for the sampled address. A row's Self is then the total of
 * such nodes, and its Children the total of its outermost nodes of either kind, which counts a
 * sample once however often it recurs. */
#pragma once

#include "report/views/call_tree.h"
#include "report/views/view.h"

/* A frame, as an example of all that a key finds equal to it. */
typedef struct {
	uint32_t location;
	uint32_t symbol, innermost; /* functions; the same, except for a sampled address */
	uint32_t line;
	const char *file;
} Site;

typedef struct {
	uint32_t part;  /* of `parts`; PROFILE_NONE if such nodes are credited to no row */
	uint32_t frame; /* of `frames`; PROFILE_NONE for a sampled address */
} NodeLabel;

/* A node at which the row's call graph starts, with the samples for which it does. */
typedef struct {
	uint32_t node;
	uint32_t next; /* of the same row, or PROFILE_NONE */
	Weight weight;
} Entry;

typedef struct {
	uint32_t event, source, part;
	uint32_t first_entry;
	uint32_t rank; /* callers before their callees */
	Weight children, self;
} Row;

typedef struct {
	bool has_children; /* if not, `children` equals `self` */
	bool has_graphs;
	CallTree tree;
	VECTOR(NodeLabel) labels;
	VECTOR(Site) parts;  /* distinct by the sort keys */
	VECTOR(Site) frames; /* distinct by the call graph's key */
	VECTOR(Entry) entries;
	VECTOR(Row) rows; /* by event, and then the heaviest first */
} Rows;

void rows_build(Rows *rows, View *view, bool with_children);
void rows_done(Rows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rows, rows_done)

/* "file.c:12", or where that is unknown, "symbol+12" or "object[c]". */
void site_add_srcline(const View *view, Buffer *buffer, const Site *site);
