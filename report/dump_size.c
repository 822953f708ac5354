#include "report/dump_size.h"

/* The most that a perf record can hold. */
enum {
	LARGEST_DUMP = 65528
};

void dump_size_note(DumpSize *dump, uint32_t thread, const Sample *sample,
                    const UnwindOutcome *outcome)
{
	while (dump->threads.count <= thread)
		vector_push(&dump->threads, (StackUse){0});
	StackUse *use = &dump->threads.items[thread];
	use->top = MAX(use->top, outcome->stack_top);
	use->top_is_known |= outcome->complete;

	/* Near the largest size, the kernel shrinks a dump to make room for the rest of the record. */
	if (outcome->truncated && sample->stack_limit < LARGEST_DUMP - 4096 &&
	    (use->lowest_cut == 0 || outcome->stack_bottom < use->lowest_cut))
		use->lowest_cut = outcome->stack_bottom;
	if (use->lowest_cut == 0 || !use->top_is_known)
		return;
	uint64_t size = 2 * MAX((uint64_t)sample->stack_limit, 8);
	while (size < LARGEST_DUMP && size < use->top - use->lowest_cut + 256)
		size *= 2;
	dump->suggestion = MAX(dump->suggestion, MIN(size, LARGEST_DUMP));
}

uint32_t dump_size_suggestion(const DumpSize *dump)
{
	for (size_t i = 0; i < dump->threads.count; i++) {
		/* With no whole stack there is no telling how deep it goes. */
		if (dump->threads.items[i].lowest_cut != 0 && !dump->threads.items[i].top_is_known)
			return LARGEST_DUMP;
	}
	return dump->suggestion;
}
