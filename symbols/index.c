#include "symbols/index.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/interner.h"
#include "base/parallel.h"

#include <sys/mman.h>
#include <xxhash.h>

/* A file is the header, then these arrays, most strictly aligned first. */
enum {
	SPANS,
	STEPS,
	UNITS,
	RECORDS,
	STRINGS,
	PARTS
};

typedef struct {
	uint64_t checksum; /* of all that follows it: a damaged index would give wrong names */
	uint64_t inputs;
	uint64_t counts[PARTS];
} Header;

typedef struct {
	uint32_t first_record, record_count;
} Unit;

struct Index {
	Header header;
	const void *parts[PARTS];
	size_t record_size;

	/* The parts lie either in a file... */
	void *mapping;
	size_t mapping_size;

	/* ...or in these, which the lock guards while building. */
	pthread_mutex_t lock;
	FlatRanges flat;
	VECTOR(Unit) units;
	VECTOR(char) records;
	Interner strings;
};

static size_t item_size(const Index *index, int part)
{
	const size_t sizes[PARTS] = {sizeof(Span), sizeof(Step), sizeof(Unit), index->record_size, 1};
	return sizes[part];
}

Index *index_new(size_t record_size)
{
	Index *index = g_new0(Index, 1);
	index->record_size = record_size;
	pthread_mutex_init(&index->lock, NULL);
	return index;
}

void index_clear(Index *index)
{
	flat_ranges_done(&index->flat);
	vector_done(&index->units);
	vector_done(&index->records);
	interner_done(&index->strings);
}

void index_free(Index *index)
{
	if (!index)
		return;
	if (index->mapping)
		munmap(index->mapping, index->mapping_size);
	index_clear(index);
	g_free(index);
}

uint32_t index_add_string(Index *index, const char *text)
{
	size_t length = text ? strlen(text) : 0;
	LOCK_SCOPE(&index->lock);
	return interner_add(&index->strings, text, length);
}

void index_add_unit(Index *index, uint32_t unit, const Ranges *ranges, const void *records,
                    size_t record_count)
{
	g_auto(FlatRanges) flat = {0};
	ranges_flatten(ranges, &flat);

	LOCK_SCOPE(&index->lock);
	size_t first_record = index->records.count / index->record_size;
	if (first_record + record_count >= UINT32_MAX ||
	    index->flat.steps.count + flat.steps.count >= UINT32_MAX)
		return;
	while (index->units.count <= unit)
		vector_push(&index->units, (Unit){0});
	index->units.items[unit] = (Unit){first_record, record_count};
	for (size_t i = 0; i < flat.spans.count; i++) {
		flat.spans.items[i].unit = unit;
		flat.spans.items[i].first_step += index->flat.steps.count;
	}
	vector_append(&index->flat.spans, flat.spans.items, flat.spans.count);
	vector_append(&index->flat.steps, flat.steps.items, flat.steps.count);
	vector_append(&index->records, records, record_count * index->record_size);
}

static void set_part(Index *index, int part, const void *items, size_t count)
{
	index->parts[part] = items;
	index->header.counts[part] = count;
}

void index_finish(Index *index)
{
	flat_table_done(&index->strings.offsets);
	flat_ranges_sort(&index->flat);
	set_part(index, SPANS, index->flat.spans.items, index->flat.spans.count);
	set_part(index, STEPS, index->flat.steps.items, index->flat.steps.count);
	set_part(index, UNITS, index->units.items, index->units.count);
	set_part(index, RECORDS, index->records.items, index->records.count / index->record_size);
	set_part(index, STRINGS, index->strings.bytes.items, index->strings.bytes.count);
}

static uint64_t checksum(const Index *index, const Header *header)
{
	uint64_t sum = XXH3_64bits(&header->inputs, sizeof *header - offsetof(Header, inputs));
	for (int part = 0; part < PARTS; part++)
		sum = XXH3_64bits_withSeed(index->parts[part],
		                           header->counts[part] * item_size(index, part), sum);
	return sum;
}

void index_store(const Index *index, const IndexKey *key)
{
	Header header = index->header;
	header.inputs = key->inputs;
	header.checksum = checksum(index, &header);
	struct iovec pieces[1 + PARTS] = {{&header, sizeof header}};
	for (int part = 0; part < PARTS; part++)
		pieces[1 + part] = (struct iovec){(void *)index->parts[part],
		                                  header.counts[part] * item_size(index, part)};
	cache_store_derived(key->cache, INDEX_VERSION, key->id, key->name, pieces, G_N_ELEMENTS(pieces),
	                    NULL);
}

Index *index_from_bytes(const void *bytes, size_t size, size_t record_size)
{
	Cursor cursor = cursor_over(bytes, size);
	const uint8_t *header = cursor_take(&cursor, sizeof(Header));
	if (!header)
		return NULL;
	g_autoptr(Index) index = index_new(record_size);
	memcpy(&index->header, header, sizeof(Header));
	for (int part = 0; part < PARTS; part++)
		index->parts[part] =
		    cursor_take_array(&cursor, index->header.counts[part], item_size(index, part));
	if (cursor.failed || cursor_left(&cursor) > 0 ||
	    (index->header.counts[STRINGS] > 0 && cursor.end[-1] != '\0'))
		return NULL;
	return g_steal_pointer(&index);
}

Index *index_load(const IndexKey *key, size_t record_size)
{
	g_autofree char *path = cache_derived_path(key->cache, INDEX_VERSION, key->id, key->name);
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(path, &status, NULL);
	void *mapping = fd < 0 ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		return NULL;
	g_autoptr(Index) index = index_from_bytes(mapping, status.st_size, record_size);
	if (!index) {
		munmap(mapping, status.st_size);
		return NULL;
	}
	index->mapping = mapping;
	index->mapping_size = status.st_size;
	if (index->header.inputs != key->inputs ||
	    index->header.checksum != checksum(index, &index->header))
		return NULL;
	cache_touch(key->cache, path);
	return g_steal_pointer(&index);
}

/* The last of the sorted items whose `field` is at most `value`, or else the first. */
#define LAST_AT_MOST(items, count, field, value)                                                   \
	({                                                                                             \
		__auto_type found_ = (items);                                                              \
		for (size_t left_ = (count); left_ > 1; left_ -= left_ / 2) {                              \
			__builtin_prefetch(found_ + left_ / 4);                                                \
			__builtin_prefetch(found_ + left_ / 2 + left_ / 4);                                    \
			found_ += found_[left_ / 2].field <= (value) ? left_ / 2 : 0;                          \
		}                                                                                          \
		found_;                                                                                    \
	})

const void *index_find(const Index *index, uint64_t address, IndexPlace *place)
{
	const uint64_t *counts = index->header.counts;
	if (counts[SPANS] == 0)
		return NULL;
	const Span *span =
	    LAST_AT_MOST((const Span *)index->parts[SPANS], counts[SPANS], start, address);
	uint64_t into_span = address - span->start;
	if (into_span >= span->size || span->step_count == 0 ||
	    (uint64_t)span->first_step + span->step_count > counts[STEPS])
		return NULL;
	const Step *steps = (const Step *)index->parts[STEPS] + span->first_step;
	*place =
	    (IndexPlace){span->unit, LAST_AT_MOST(steps, span->step_count, offset, into_span)->record};
	return index_record(index, *place);
}

const void *index_record(const Index *index, IndexPlace place)
{
	if (place.unit >= index->header.counts[UNITS])
		return NULL;
	const Unit *unit = (const Unit *)index->parts[UNITS] + place.unit;
	uint64_t position = (uint64_t)unit->first_record + place.record;
	if (place.record >= unit->record_count || position >= index->header.counts[RECORDS])
		return NULL;
	return (const char *)index->parts[RECORDS] + position * index->record_size;
}

const char *index_string(const Index *index, uint32_t offset)
{
	if (offset == 0 || offset >= index->header.counts[STRINGS])
		return NULL;
	return (const char *)index->parts[STRINGS] + offset;
}
