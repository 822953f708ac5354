/* Every word of every stack dump is looked at, so the question is turned around: a small filter per
 * address space marks where the objects not yet touched lie, and nearly all words miss it. */
#include "prefetch/tally.h"

#include "base/cursor.h"
#include "base/flat_table.h"
#include "base/vector.h"

enum {
	GRANULE_BITS = 14,
	FILTER_SLOTS = 1 << 14,
	FILTERS = 32,
	/* Beyond this a JIT's maps, which change all the time, cost more to filter than to search. */
	MAX_FILTERED_MAPS = 1024,
	WORD = sizeof(uint64_t),
	BLOCK = 8 * WORD,
	PREFETCH_DISTANCE = 2048, /* the processor's own prefetching stops at each page's end */
	LBR_ENTRY_SIZE = 24,
};

typedef struct {
	const AddressSpace *space;
	uint64_t lowest, highest;    /* addresses in untouched objects; highest is 0 if there is none */
	bool is_stale;               /* it marks an object that has been touched since */
	uint8_t marks[FILTER_SLOTS]; /* by the middle bits of an address */
} Filter;

struct Tally {
	TallyOptions options;
	VECTOR(ObjectTally) objects;
	Filter *filters[FILTERS];
};

Tally *tally_new(TallyOptions options)
{
	Tally *tally = g_new0(Tally, 1);
	tally->options = options;
	return tally;
}

void tally_free(Tally *tally)
{
	if (!tally)
		return;
	for (size_t i = 0; i < FILTERS; i++)
		g_free(tally->filters[i]);
	vector_done(&tally->objects);
	g_free(tally);
}

ObjectTally tally_get(const Tally *tally, const MappedObject *object)
{
	return object->index < tally->objects.count ? tally->objects.items[object->index]
	                                            : (ObjectTally){0};
}

static ObjectTally *touch(Tally *tally, const MappedObject *object)
{
	while (tally->objects.count <= object->index)
		vector_push(&tally->objects, (ObjectTally){0});
	ObjectTally *entry = &tally->objects.items[object->index];
	entry->is_touched = true;
	return entry;
}

static inline size_t slot_of(uint64_t address)
{
	return address >> GRANULE_BITS & (FILTER_SLOTS - 1);
}

static void mark(Filter *filter, uint64_t first, uint64_t last)
{
	uint64_t granules = (last >> GRANULE_BITS) - (first >> GRANULE_BITS) + 1;
	size_t count = MIN(granules, FILTER_SLOTS), start = slot_of(first);
	size_t before_wrap = MIN(count, FILTER_SLOTS - start);
	memset(filter->marks + start, 1, before_wrap);
	memset(filter->marks, 1, count - before_wrap);
	filter->lowest = MIN(filter->lowest, first);
	filter->highest = last;
}

static void build_filter(const Tally *tally, Filter *filter, const AddressSpace *space)
{
	memset(filter, 0, sizeof *filter);
	filter->space = space;
	filter->lowest = UINT64_MAX;
	size_t seen = 0;
	for (const Mapping *map = address_space_next(space, 0); map;
	     map = address_space_next(space, map->end)) {
		if (++seen > MAX_FILTERED_MAPS) {
			mark(filter, map->start, UINT64_MAX);
			break;
		}
		if (!map->object->in_header && !tally_get(tally, map->object).is_touched)
			mark(filter, map->start, map->end - 1);
	}
}

static inline Filter *filter_for(Tally *tally, const AddressSpace *space)
{
	Filter **place = &tally->filters[flat_hash((uintptr_t)space) % FILTERS];
	if (G_UNLIKELY(!*place))
		*place = g_new0(Filter, 1);
	if (G_UNLIKELY((*place)->space != space || (*place)->is_stale))
		build_filter(tally, *place, space);
	return *place;
}

static void follow(Tally *tally, Filter *filter, uint64_t address)
{
	if (tally->options.pointers_are_signed && !(address >> 55 & 1))
		address &= (UINT64_C(1) << 48) - 1;
	if (address < filter->lowest || address > filter->highest)
		return;
	const Mapping *map = address_space_find(filter->space, address);
	if (map && !tally_get(tally, map->object).is_touched) {
		touch(tally, map->object);
		filter->is_stale = true;
	}
}

static inline void check(Tally *tally, Filter *filter, uint64_t address)
{
	if (G_UNLIKELY(filter->marks[slot_of(address)]))
		follow(tally, filter, address);
}

static inline bool block_is_marked(const Filter *filter, const uint8_t *block)
{
	uint8_t marked = 0;
#pragma GCC unroll 8
	for (size_t i = 0; i < BLOCK; i += WORD)
		marked |= filter->marks[slot_of(load_u32(block + i))];
	return marked;
}

static inline void scan_words(Tally *tally, Filter *filter, const uint8_t *bytes, size_t size)
{
	size_t at = 0;
	for (; at + BLOCK <= size; at += BLOCK) {
		__builtin_prefetch((const void *)((uintptr_t)bytes + at + PREFETCH_DISTANCE));
		if (G_UNLIKELY(block_is_marked(filter, bytes + at))) {
			for (size_t i = at; i < at + BLOCK; i += WORD)
				check(tally, filter, load_u64(bytes + i));
		}
	}
	for (; at + WORD <= size; at += WORD)
		check(tally, filter, load_u64(bytes + at));
}

static void scan_user_part(Tally *tally, const Sample *sample)
{
	Filter *filter = filter_for(tally, sample->user_maps);
	if (!filter->highest)
		return;
	scan_words(tally, filter, sample->user_chain, (size_t)sample->user_depth * WORD);
	for (size_t i = 0; i < sample->lbr_depth; i++)
		check(tally, filter, load_u64(sample->lbr_calls + i * LBR_ENTRY_SIZE));
	if (sample->registers)
		scan_words(tally, filter, sample->registers,
		           (size_t)__builtin_popcountll(sample->register_mask) * WORD);
	if (!sample->registers_32_bit) {
		scan_words(tally, filter, sample->stack, sample->stack_size);
		return;
	}
	for (size_t at = 0; at + sizeof(uint32_t) <= sample->stack_size; at += sizeof(uint32_t))
		check(tally, filter, load_u32(sample->stack + at));
}

void tally_add(Tally *tally, const SampleBatch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		const Sample *sample = &batch->samples[i];
		if (sample->in_guest)
			continue;
		const Mapping *map = address_space_find(
		    sample->in_kernel ? sample->kernel_maps : sample->user_maps, sample->ip);
		if (map)
			touch(tally, map->object)->samples++;
		if (tally->options.counts_only)
			continue;
		if (sample->kernel_depth)
			scan_words(tally, filter_for(tally, sample->kernel_maps), sample->kernel_chain,
			           (size_t)sample->kernel_depth * WORD);
		if (sample->user_depth || sample->lbr_depth || sample->registers)
			scan_user_part(tally, sample);
	}
}
