/* The user's filters, applied to a profile.
 *
 * As in perf there are two kinds. Samples outside the chosen times, CPUs and events are not there
 * at all. Those that the other filters hide still count in the totals. */
#pragma once

#include "report/views/summary.h"

typedef struct {
	uint64_t first, last; /* inclusive */
} Interval;

typedef VECTOR(Interval) Intervals;

/* With `time_in_percent`, times are parts of the recording, out of this many. */
#define TIME_PARTS 100000000

typedef enum {
	BY_COMM,
	BY_PID,
	BY_TID,
	BY_DSO,
	BY_SYMBOL,
	BY_SYMBOL_PART,
	BY_EVENT,
	NAME_FILTER_COUNT
} NameFilter;

typedef struct {
	GPtrArray *names[NAME_FILTER_COUNT]; /* NULL lets everything pass */
	Intervals cpus, times;
	bool time_in_percent;
} Filters;

void filters_done(Filters *filters);

/* Set the first two and leave the rest zero. */
typedef struct {
	Profile *profile;
	const Filters *filters;
	/* What was decided, by index. */
	NumberList events, threads, modules, functions, locations, stacks;
} Selection;

void selection_done(Selection *selection);

/* Fails if the recording lacks what a filter needs. Call it once samples have arrived. */
bool selection_check(const Selection *selection, GError **error);

/* The first kind of filter. */
bool selection_admits(Selection *selection, const ProfileSample *sample);

/* The second kind. Objects are matched at the sampled address, functions anywhere in the stack. */
bool selection_shows(Selection *selection, uint32_t thread, uint32_t stack);
bool selection_shows_function(Selection *selection, uint32_t function);
bool selection_shows_location(Selection *selection, uint32_t location); /* any of its functions */

/* Adds a sentence for each name in a filter that is nowhere in the profile. */
void selection_explain(const Selection *selection, GPtrArray *sentences);
