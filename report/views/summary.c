#include "report/views/summary.h"

static uint32_t find_source(Summary *summary, const ProfileSample *sample)
{
	Source source = {sample->event, sample->thread, summary->by_cpu ? sample->cpu : -1};
	if (summary->sources.count &&
	    memcmp(&source, &summary->sources.items[summary->last_source], sizeof source) == 0)
		return summary->last_source;

	uint32_t event_cpu = dense_id(&summary->event_cpu_ids, flat_key(source.event, source.cpu));
	summary->last_source = dense_id(&summary->source_ids, flat_key(event_cpu, source.thread));
	if (summary->last_source == summary->sources.count)
		vector_push(&summary->sources, source);
	return summary->last_source;
}

void summary_add(Summary *summary, const ProfileSample *sample)
{
	if (!summary->sums.count)
		summary->first_time = sample->time;
	summary->last_time = MAX(summary->last_time, sample->time);

	uint32_t source = find_source(summary, sample);
	uint32_t *first = id_list_slot(&summary->first_sums, sample->stack);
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
	flat_table_done(&summary->other_sums);
	flat_table_done(&summary->source_ids);
	flat_table_done(&summary->event_cpu_ids);
}
