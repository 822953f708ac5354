/* Samples summed by stack and by who ran it. Every view but the per-sample ones starts from these
 * sums, so its cost follows the distinct stacks. A zeroed summary is empty. */
#pragma once

#include "base/flat_table.h"
#include "report/profile.h"

typedef struct {
	uint64_t period, samples;
} Weight;

static inline void weight_add(Weight *weight, Weight more)
{
	weight->period += more.period;
	weight->samples += more.samples;
}

static inline Weight weight_less(Weight weight, Weight part)
{
	return (Weight){weight.period - part.period, weight.samples - part.samples};
}

/* For sorting: the heavier first. */
static inline int weight_compare(Weight a, Weight b)
{
	return (a.period < b.period) - (a.period > b.period);
}

typedef struct {
	uint32_t event;
	uint32_t thread; /* unless the summary is `by_thread`, the first of that name */
	int32_t cpu;     /* -1 unless the summary is `by_cpu` */
} Source;

typedef struct {
	uint32_t source, stack;
	Weight weight;
} Sum;

typedef VECTOR(Sum) Sums;

/* Numbers keys from 0, in the order in which they are first met. */
static inline uint32_t dense_id(FlatTable *table, uint64_t key)
{
	return flat_table_intern(table, key, table->count);
}

typedef struct {
	bool by_thread, by_cpu;
	VECTOR(Source) sources;
	Sums sums; /* in the order first met */

	/* Private. Most stacks have one source, and are found without hashing. */
	NumberList first_sums;
	NumberList last_sources; /* by thread */
	FlatTable other_sums, source_ids, event_cpu_ids, threads_by_name;
} Summary;

void summary_add(Summary *summary, const Profile *profile, const ProfileSample *sample);
/* Samples reach the sums at random, so ask for memory some samples ahead of adding them. */
static inline void summary_prefetch(const Summary *summary, const ProfileSample *samples,
                                    size_t count)
{
	const size_t ahead = 8;
	const NumberList *firsts = &summary->first_sums;
	if (count <= 2 * ahead || MAX(samples[ahead].stack, samples[2 * ahead].stack) >= firsts->count)
		return;
	__builtin_prefetch(&firsts->items[samples[2 * ahead].stack]);
	uint32_t sum = firsts->items[samples[ahead].stack];
	if (sum != PROFILE_NONE)
		__builtin_prefetch(&summary->sums.items[sum]);
}

void summary_done(Summary *summary);
