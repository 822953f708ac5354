#include "report/views/summary.h"

static uint32_t find_source(Summary *summary, const Profile *profile, const ProfileSample *sample)
{
	int32_t cpu = summary->by_cpu ? sample->cpu : -1;
	uint32_t *last = number_list_slot(&summary->last_sources, sample->thread);
	if (*last != PROFILE_NONE && summary->sources.items[*last].event == sample->event &&
	    summary->sources.items[*last].cpu == cpu)
		return *last;

	uint32_t thread = sample->thread;
	if (!summary->by_thread)
		thread = flat_table_intern(&summary->threads_by_name,
		                           (uintptr_t)profile->threads.items[thread].comm, thread);
	uint32_t event_cpu = dense_id(&summary->event_cpu_ids, flat_key(sample->event, cpu));
	*last = dense_id(&summary->source_ids, flat_key(event_cpu, thread));
	if (*last == summary->sources.count)
		vector_push(&summary->sources, (Source){sample->event, thread, cpu});
	return *last;
}

void summary_add(Summary *summary, const Profile *profile, const ProfileSample *sample)
{
	uint32_t source = find_source(summary, profile, sample);
	uint32_t *first = number_list_slot(&summary->first_sums, sample->stack);
	uint32_t index = *first;
	if (index == PROFILE_NONE)
		index = *first = summary->sums.count;
	else if (summary->sums.items[index].source != source)
		index = flat_table_intern(&summary->other_sums, flat_key(source, sample->stack),
		                          summary->sums.count);
	if (index == summary->sums.count)
		vector_push(&summary->sums, (Sum){.source = source, .stack = sample->stack});
	weight_add(&summary->sums.items[index].weight, (Weight){sample->period, 1});
}

void summary_done(Summary *summary)
{
	vector_done(&summary->sources);
	vector_done(&summary->sums);
	vector_done(&summary->first_sums);
	vector_done(&summary->last_sources);
	flat_table_done(&summary->threads_by_name);
	flat_table_done(&summary->other_sums);
	flat_table_done(&summary->source_ids);
	flat_table_done(&summary->event_cpu_ids);
}
