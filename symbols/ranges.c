#include "symbols/ranges.h"

#include "base/sort.h"

#include <stdbool.h>

/* The indexes of the ranges that the sweep has entered, highest at the top. */
typedef struct {
	uint32_t *items;
	size_t count;
} Heap;

static void heap_push(Heap *heap, uint32_t value)
{
	size_t at = heap->count++;
	for (; at > 0 && heap->items[(at - 1) / 2] < value; at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = value;
}

static void heap_pop(Heap *heap)
{
	uint32_t value = heap->items[--heap->count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count && heap->items[child + 1] > heap->items[child];
		if (heap->items[child] <= value)
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = value;
}

static void add_piece(FlatRanges *flat, Range piece, bool starts_span)
{
	if (starts_span || piece.end - vector_last(&flat->spans).start > UINT32_MAX)
		vector_push(&flat->spans, (Span){.start = piece.start, .first_step = flat->steps.count});
	Span *span = &vector_last(&flat->spans);
	span->size = MIN(piece.end - span->start, UINT32_MAX);
	if (span->step_count == 0 || vector_last(&flat->steps).record != piece.record) {
		vector_push(&flat->steps, (Step){piece.start - span->start, piece.record});
		span->step_count++;
	}
}

void ranges_flatten(const Ranges *ranges, FlatRanges *flat)
{
	size_t count = ranges->count;
	g_autofree SortItem *by_start = g_new(SortItem, count);
	g_autofree uint32_t *entered = g_new(uint32_t, count);
	for (size_t i = 0; i < count; i++)
		by_start[i] = (SortItem){ranges->items[i].start, i};
	sort_items(by_start, count);

	Heap active = {.items = entered};
	bool starts_span = true;
	uint64_t at = 0;
	for (size_t next = 0; next < count || active.count > 0;) {
		if (active.count == 0) {
			at = by_start[next].key;
			starts_span = true;
		}
		while (next < count && by_start[next].key == at)
			heap_push(&active, by_start[next++].value);

		const Range *winner = &ranges->items[active.items[0]];
		uint64_t end = next < count ? MIN(winner->end, by_start[next].key) : winner->end;
		if (end > at) {
			add_piece(flat, (Range){at, end, winner->record}, starts_span);
			starts_span = false;
			at = end;
		}
		while (active.count > 0 && ranges->items[active.items[0]].end <= at)
			heap_pop(&active);
	}
}

void flat_ranges_sort(FlatRanges *flat)
{
	size_t count = flat->spans.count;
	g_autofree Span *spans = flat->spans.items;
	g_autofree SortItem *order = g_new(SortItem, count);
	for (size_t i = 0; i < count; i++)
		order[i] = (SortItem){spans[i].unit, i};
	sort_items(order, count);
	for (size_t i = 0; i < count; i++)
		order[i].key = spans[order[i].value].start;
	sort_items(order, count);

	flat->spans.items = g_new(Span, count);
	flat->spans.capacity = count;
	flat->spans.count = 0;
	uint64_t covered = 0;
	for (size_t i = 0; i < count; i++) {
		const Span *span = &spans[order[i].value];
		if (span->start + span->size > covered) {
			flat->spans.items[flat->spans.count++] = *span;
			covered = span->start + span->size;
		}
	}
}

void flat_ranges_done(FlatRanges *flat)
{
	vector_done(&flat->spans);
	vector_done(&flat->steps);
}
