/* What the two listings of --annotate share: the source's and the instructions'. */
#pragma once

#include "report/views/hot_lines.h"
#include "report/views/sources.h"

enum {
	SHARE_WIDTH = 8
};

typedef struct {
	View *view;
	HotLines lines;
	Sources sources;

	/* The subject being listed. */
	uint32_t subject;
	const Module *module;
	uint64_t total; /* its period, which shares are of */
	const Hit *hits;
	size_t hit_count;
} Annotation;

typedef VECTOR(uint64_t) Periods;

/* The least of these periods that counts as hot. Reorders and frees them. */
uint64_t annotation_least_hot(const Annotation *annotation, Periods *periods);

/* A node's share, or blanks for PROFILE_NONE. */
void annotation_write_share(Annotation *annotation, uint32_t node);

/* The rest of a line of output, for a frame that is inlined `depth` deep in the subject. */
void annotation_write_frame(Annotation *annotation, const Frame *frame, unsigned depth);

/* Marks lines or instructions that were left out. */
void annotation_write_gap(Annotation *annotation);

/* Each returns the period of the samples that it left out. */
uint64_t write_source_listing(Annotation *annotation);
uint64_t write_instruction_listing(Annotation *annotation);
