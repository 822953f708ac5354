#include "perfdata/objects.h"

#include "base/flat_table.h"

#include <stdio.h>
#include <sys/sysmacros.h>

#define DELETED_SUFFIX " (deleted)"

typedef struct Entry {
	MappedObject object;
	bool is_mapped; /* so samples may refer to it, and it must not change */
	const struct Entry *replacement;
} Entry;

/* What is known of one path, spelled as it was recorded. */
typedef struct {
	Entry *listed;     /* the object that the table has there */
	Entry *without_id; /* the object that was mapped there while it had none */
	uint64_t inode, inode_generation;
	BuildId mapped_id;
	bool contested;
	bool id_is_in_use; /* a map was given the listed object */
} Place;

struct ObjectTable {
	VECTOR(Entry *) entries;
	GHashTable *by_identity;  /* a set of entries */
	GHashTable *places;       /* by name */
	GHashTable *module_paths; /* by id */
	GStringChunk *strings;
	uint32_t replacements;
	void (*survey)(void *data);
	void *survey_data;
	bool skips_survey, needed_survey;
};

static bool is_guest(unsigned cpumode)
{
	return cpumode == PERF_RECORD_MISC_GUEST_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_USER;
}

bool map_record_parse(Record record, MapRecord *map)
{
	Cursor body = record_body(record);
	uint16_t misc = record_misc(record.bytes);
	*map = (MapRecord){.cpumode = record_cpumode(record),
	                   .is_code = !(misc & PERF_RECORD_MISC_MMAP_DATA) &&
	                              !is_guest(record_cpumode(record))};
	map->pid = (int32_t)cursor_u32(&body);
	map->tid = (int32_t)cursor_u32(&body);
	map->start = cursor_u64(&body);
	map->size = cursor_u64(&body);
	map->offset = cursor_u64(&body);
	if (record_type(record.bytes) == PERF_RECORD_MMAP2) {
		const uint8_t *file = cursor_take(&body, 24);
		cursor_take(&body, 8); /* protection and flags */
		if (file && misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
			build_id_set(&map->id, file + 4, MIN(file[0], RECORDED_ID_SIZE));
		} else if (file) {
			map->device = makedev(load_u32(file), load_u32(file + 4));
			map->inode = load_u64(file + 8);
			map->inode_generation = load_u64(file + 16);
		}
	}
	map->name = cursor_string(&body);
	return !body.failed;
}

static guint identity_hash(const void *key)
{
	const MappedObject *object = key;
	return g_str_hash(object->path) ^
	       (object->id.size ? build_id_hash(&object->id) : flat_hash(object->inode));
}

static gboolean identity_equal(const void *key, const void *other_key)
{
	const MappedObject *a = key, *b = other_key;
	return a->kind == b->kind && build_id_equal(&a->id, &b->id) && g_str_equal(a->path, b->path) &&
	       (a->id.size || (a->device == b->device && a->inode == b->inode));
}

ObjectTable *object_table_new(void (*survey)(void *data), void *data)
{
	ObjectTable *table = g_new0(ObjectTable, 1);
	table->by_identity = g_hash_table_new(identity_hash, identity_equal);
	table->places = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	table->module_paths = g_hash_table_new(build_id_hash, build_id_equal);
	table->strings = g_string_chunk_new(4096);
	table->survey = survey;
	table->survey_data = data;
	return table;
}

void object_table_free(ObjectTable *table)
{
	if (!table)
		return;
	g_hash_table_unref(table->by_identity);
	g_hash_table_unref(table->places);
	g_hash_table_unref(table->module_paths);
	g_string_chunk_free(table->strings);
	for (size_t i = 0; i < table->entries.count; i++)
		g_free(table->entries.items[i]);
	vector_done(&table->entries);
	g_free(table);
}

void object_table_skip_survey(ObjectTable *table)
{
	table->survey = NULL;
	table->skips_survey = true;
}

bool object_table_needed_survey(const ObjectTable *table)
{
	return table->needed_survey;
}

size_t object_table_count(const ObjectTable *table)
{
	return table->entries.count;
}

const MappedObject *object_table_get(const ObjectTable *table, size_t index)
{
	return &table->entries.items[index]->object;
}

uint32_t object_table_replacements(const ObjectTable *table)
{
	return table->replacements;
}

const MappedObject *object_replacement(const MappedObject *object)
{
	const Entry *replacement = ((const Entry *)object)->replacement;
	return replacement ? &replacement->object : NULL;
}

/* Maps that perf read from /proc have no generation. */
static bool generations_differ(uint64_t a, uint64_t b)
{
	return a && b && a != b;
}

/* `wanted.path` is the name as recorded, and need not last. */
static Entry *intern(ObjectTable *table, MappedObject wanted)
{
	g_autofree char *shortened = NULL;
	wanted.deleted = g_str_has_suffix(wanted.path, DELETED_SUFFIX);
	if (wanted.deleted)
		wanted.path = shortened =
		    g_strndup(wanted.path, strlen(wanted.path) - strlen(DELETED_SUFFIX));
	Entry *entry = g_hash_table_lookup(table->by_identity, &wanted);
	if (entry && (wanted.id.size ||
	              !generations_differ(entry->object.inode_generation, wanted.inode_generation)))
		return entry;
	wanted.index = table->entries.count;
	wanted.path = g_string_chunk_insert(table->strings, wanted.path);
	entry = g_new(Entry, 1);
	*entry = (Entry){.object = wanted};
	vector_push(&table->entries, entry);
	g_hash_table_add(table->by_identity, entry);
	return entry;
}

/* An object that the table listed learns the rest from its first map. */
static const MappedObject *mark_mapped(Entry *entry, const MappedObject *seen)
{
	if (!entry->is_mapped) {
		MappedObject *object = &entry->object;
		object->id_by_path = object->id.size && !seen->id.size;
		object->device = seen->device;
		object->inode = seen->inode;
		object->inode_generation = seen->inode_generation;
		object->pid = seen->pid;
		object->mapped_at = seen->mapped_at;
		object->reference_symbol = seen->reference_symbol;
		object->reference_address = seen->reference_address;
		entry->is_mapped = true;
	}
	return &entry->object;
}

static Place *place_named(ObjectTable *table, const char *name)
{
	Place *place = g_hash_table_lookup(table->places, name);
	if (!place) {
		place = g_new0(Place, 1);
		g_hash_table_insert(table->places, g_string_chunk_insert(table->strings, name), place);
	}
	return place;
}

static void note_id(Place *place, const BuildId *id)
{
	if (!place->mapped_id.size)
		place->mapped_id = *id;
	place->contested |=
	    !build_id_matches(id, &place->mapped_id) && !build_id_matches(&place->mapped_id, id);
}

/* Devices are not compared: each container sees one file of an image on a device of its own. */
static void note_map(Place *place, const MapRecord *map)
{
	if (map->id.size)
		note_id(place, &map->id);
	if (!map->inode)
		return;
	place->contested |= (place->inode && place->inode != map->inode) ||
	                    generations_differ(place->inode_generation, map->inode_generation);
	place->inode = map->inode;
	if (map->inode_generation)
		place->inode_generation = map->inode_generation;
}

void object_table_note_map(ObjectTable *table, const MapRecord *map)
{
	Place *place = map->is_code ? g_hash_table_lookup(table->places, map->name) : NULL;
	if (place)
		note_map(place, map);
}

static MappedKind listed_kind(unsigned cpumode, const char *name)
{
	if (g_str_has_prefix(name, "[vdso"))
		return MAPPED_VDSO;
	if (cpumode != PERF_RECORD_MISC_KERNEL && cpumode != PERF_RECORD_MISC_GUEST_KERNEL)
		return MAPPED_FILE;
	const char *suffix = g_strrstr(name, ".ko");
	bool is_module = name[0] == '[' ? !strstr(name, "kernel.kallsyms")
	                                : suffix && (suffix[3] == '\0' || suffix[3] == '.');
	return is_module ? MAPPED_KERNEL_MODULE : MAPPED_KERNEL;
}

bool object_table_add_id(ObjectTable *table, Record entry)
{
	Cursor body = record_body(entry);
	cursor_u32(&body); /* the machine */
	const uint8_t *id = cursor_take(&body, 24);
	const char *name = cursor_string(&body);
	if (body.failed)
		return false;
	unsigned cpumode = record_cpumode(entry);
	MappedObject wanted = {.kind = listed_kind(cpumode, name), .path = name, .pid = -1};
	bool has_size = record_misc(entry.bytes) & PERF_RECORD_MISC_EXT_RESERVED;
	static const uint8_t zeros[RECORDED_ID_SIZE];
	if (memcmp(id, zeros, sizeof zeros) == 0 ||
	    !build_id_set(&wanted.id, id, MIN(has_size ? id[20] : UINT8_MAX, RECORDED_ID_SIZE)))
		return true;
	Entry *listed = intern(table, wanted);
	if (!listed->is_mapped)
		listed->object.in_header = true;
	if (is_guest(cpumode))
		return true;

	Place *place = place_named(table, wanted.kind == MAPPED_KERNEL ? KERNEL_NAME : name);
	note_id(place, &wanted.id);
	place->listed = listed;
	Entry *earlier = g_steal_pointer(&place->without_id);
	if (earlier && !place->contested && earlier->object.kind == listed->object.kind) {
		mark_mapped(listed, &earlier->object);
		earlier->replacement = listed;
		place->id_is_in_use = true;
		table->replacements++;
	}
	return true;
}

static const MappedObject *object_for(ObjectTable *table, const MapRecord *map, MappedObject seen)
{
	seen.id = map->id;
	seen.device = map->device;
	seen.inode = map->inode;
	seen.inode_generation = map->inode_generation;
	seen.pid = map->pid;
	seen.mapped_at = map->mapped_at;
	Place *place = place_named(table, seen.path);
	note_map(place, map);
	Entry *listed = place->listed && place->listed->object.kind == seen.kind ? place->listed : NULL;
	if (listed && map->inode && table->survey) {
		table->survey(table->survey_data);
		table->survey = NULL;
	}
	if (listed && !place->contested) {
		place->id_is_in_use = true;
		return mark_mapped(listed, &seen);
	}
	table->needed_survey |= table->skips_survey && place->contested && place->id_is_in_use;
	Entry *entry = intern(table, seen);
	if (!seen.id.size)
		place->without_id = entry;
	return mark_mapped(entry, &seen);
}

static bool is_anonymous(const MapRecord *map)
{
	static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "[heap]",
	                                       "[stack", "[anon",     "/SYSV",          "/memfd:"};
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(map->name, prefixes[i]))
			return !map->id.size;
	}
	return false;
}

const MappedObject *object_table_user(ObjectTable *table, const MapRecord *map)
{
	if (is_anonymous(map)) {
		char path[32];
		snprintf(path, sizeof path, "/tmp/perf-%d.map", map->pid);
		MappedObject seen = {
		    .kind = MAPPED_ANONYMOUS, .path = path, .pid = map->pid, .mapped_at = map->mapped_at};
		return mark_mapped(intern(table, seen), &seen);
	}
	MappedKind kind = g_str_has_prefix(map->name, "[vdso") ? MAPPED_VDSO : MAPPED_FILE;
	return object_for(table, map, (MappedObject){.kind = kind, .path = map->name});
}

/* Some versions of perf give every module the id of the first. */
static const MappedObject *module_for(ObjectTable *table, MapRecord map)
{
	const char *owner = g_hash_table_lookup(table->module_paths, &map.id);
	if (owner && !g_str_equal(owner, map.name))
		map.id = (BuildId){0};
	const MappedObject *module =
	    object_for(table, &map, (MappedObject){.kind = MAPPED_KERNEL_MODULE, .path = map.name});
	if (map.id.size)
		g_hash_table_insert(table->module_paths, (void *)&module->id, (void *)module->path);
	return module;
}

const MappedObject *object_table_kernel(ObjectTable *table, const MapRecord *map)
{
	if (!g_str_has_prefix(map->name, KERNEL_NAME))
		return module_for(table, *map);
	const char *symbol = map->name + strlen(KERNEL_NAME);
	MappedObject seen = {.kind = MAPPED_KERNEL, .path = KERNEL_NAME};
	if (*symbol) {
		seen.reference_symbol = g_string_chunk_insert_const(table->strings, symbol);
		seen.reference_address = map->offset;
	}
	return object_for(table, map, seen);
}

const MappedObject *object_table_kernel_symbol(ObjectTable *table, const char *name)
{
	MappedObject seen = {.kind = MAPPED_KERNEL_SYMBOL, .path = name, .pid = -1};
	return mark_mapped(intern(table, seen), &seen);
}
