/* The distinct objects of a recording, and which build-id belongs to each.
 *
 * An id within a map record is certain. The header's table gives ids by path alone, so one of those
 * is given to a file only if no other file, and no other id, is known at that path. */
#pragma once

#include "base/vector.h"
#include "perfdata/format.h"
#include "perfdata/maps.h"

/* An MMAP or MMAP2 record. */
typedef struct {
	int32_t pid, tid;
	uint64_t start, size, offset;
	uint64_t device, inode, inode_generation;
	int64_t mapped_at; /* not in the record: the caller may fill it in */
	BuildId id;
	const char *name; /* within the record */
	unsigned cpumode;
	bool is_code; /* of the host: a guest's is not */
} MapRecord;

bool map_record_parse(Record record, MapRecord *map);

typedef struct ObjectTable ObjectTable;

/* `survey` is called at most once, before an id from the table is first relied on. If the input can
 * be read twice, it should pass every map in it to object_table_note_map. */
ObjectTable *object_table_new(void (*survey)(void *data), void *data);
void object_table_free(ObjectTable *table);

/* Does without the survey. The second tells whether that has given some file an id that a later map
 * put in doubt. */
void object_table_skip_survey(ObjectTable *table);
bool object_table_needed_survey(const ObjectTable *table);

void object_table_note_map(ObjectTable *table, const MapRecord *map);

/* Takes an entry of the build-id table, or a build-id record; false if it is damaged. */
bool object_table_add_id(ObjectTable *table, Record entry);

/* In a stream an id can follow the maps that it is for. Objects do not change, so a new one takes
 * the place of the old, and the count of such replacements goes up. */
uint32_t object_table_replacements(const ObjectTable *table);
const MappedObject *object_replacement(const MappedObject *object);

/* These return the object for a map, adding it if it is new. */
const MappedObject *object_table_user(ObjectTable *table, const MapRecord *map);
const MappedObject *object_table_kernel(ObjectTable *table, const MapRecord *map);
const MappedObject *object_table_kernel_symbol(ObjectTable *table, const char *name);

size_t object_table_count(const ObjectTable *table);
const MappedObject *object_table_get(const ObjectTable *table, size_t index);

#define KERNEL_NAME "[kernel.kallsyms]"
