#include "report/sites.h"

#include "report/module_query.h"
#include "symbols/symbol_list.h"

struct Sites {
	const Locator *locator;
	IndexSet indexes;
	SiteObject *unmapped[2]; /* by in_kernel */

	/* By MappedObject.index. Readers take no lock, so an outgrown array is kept until the end. */
	SiteObject **_Atomic objects;
	size_t object_count, object_capacity;
	GPtrArray *arrays;
	VECTOR(SiteObject *) unasked; /* those that have no query yet */

	pthread_mutex_t lock; /* guards the idle caches */
	GPtrArray *caches;
};

static SiteObject *site_object_new(const MappedObject *mapped, bool in_kernel)
{
	SiteObject *owner = g_new(SiteObject, 1);
	*owner = (SiteObject){.mapped = mapped,
	                      .in_kernel = in_kernel,
	                      .module = UINT32_MAX,
	                      .lock = PTHREAD_MUTEX_INITIALIZER};
	return owner;
}

static void site_object_free(SiteObject *owner)
{
	object_close(owner->object);
	flat_table_done(&owner->by_address[false]);
	flat_table_done(&owner->by_address[true]);
	g_clear_pointer(&owner->sites, g_ptr_array_unref);
	g_free(owner->name);
	g_free(owner);
}

Sites *sites_new(const Locator *locator, IndexSet indexes)
{
	Sites *sites = g_new(Sites, 1);
	*sites = (Sites){.locator = locator,
	                 .indexes = indexes,
	                 .unmapped = {site_object_new(NULL, false), site_object_new(NULL, true)},
	                 .arrays = g_ptr_array_new_with_free_func(g_free),
	                 .lock = PTHREAD_MUTEX_INITIALIZER,
	                 .caches = g_ptr_array_new_with_free_func(g_free)};
	return sites;
}

void sites_free(Sites *sites)
{
	for (size_t i = 0; i < sites->object_count; i++)
		site_object_free(sites->objects[i]);
	site_object_free(sites->unmapped[false]);
	site_object_free(sites->unmapped[true]);
	vector_done(&sites->unasked);
	g_ptr_array_unref(sites->arrays);
	g_ptr_array_unref(sites->caches);
	g_free(sites);
}

/* A file from the header's table has no process, inode or time until it is first mapped. */
static void make_queries(Sites *sites, const Recording *recording)
{
	size_t kept = 0;
	for (size_t i = 0; i < sites->unasked.count; i++) {
		SiteObject *owner = sites->unasked.items[i];
		if (owner->mapped->kind == MAPPED_FILE && owner->mapped->pid == -1)
			sites->unasked.items[kept++] = owner;
		else
			owner->has_query = module_query(recording, owner->mapped, &owner->query);
	}
	sites->unasked.count = kept;
}

void sites_add_objects(Sites *sites, const Recording *recording)
{
	size_t count = recording_object_count(recording);
	if (count > sites->object_capacity) {
		sites->object_capacity = 2 * count;
		SiteObject **grown = g_new(SiteObject *, sites->object_capacity);
		for (size_t i = 0; i < sites->object_count; i++)
			grown[i] = sites->objects[i];
		g_ptr_array_add(sites->arrays, grown);
		sites->objects = grown;
	}
	while (sites->object_count < count) {
		const MappedObject *mapped = recording_object(recording, sites->object_count);
		bool in_kernel = mapped->kind == MAPPED_KERNEL || mapped->kind == MAPPED_KERNEL_MODULE ||
		                 mapped->kind == MAPPED_KERNEL_SYMBOL;
		SiteObject *owner = site_object_new(mapped, in_kernel);
		sites->objects[sites->object_count++] = owner;
		vector_push(&sites->unasked, owner);
	}
	make_queries(sites, recording);
}

SiteCache *sites_take_cache(Sites *sites)
{
	LOCK_SCOPE(&sites->lock);
	if (sites->caches->len > 0)
		return g_ptr_array_steal_index(sites->caches, sites->caches->len - 1);
	SiteCache *cache = g_new0(SiteCache, 1);
	cache->sites = sites;
	return cache;
}

void sites_return_cache(SiteCache *cache)
{
	LOCK_SCOPE(&cache->sites->lock);
	g_ptr_array_add(cache->sites->caches, cache);
}

static char *short_name(const MappedObject *mapped)
{
	switch (mapped->kind) {
	case MAPPED_KERNEL:
		return g_strdup(KALLSYMS_PATH);
	case MAPPED_KERNEL_MODULE:
		return kallsyms_module_name(mapped->path);
	case MAPPED_ANONYMOUS:
		return g_strdup_printf("[JIT] tid %d", mapped->pid);
	default:
		return g_path_get_basename(mapped->path);
	}
}

static void open_owner(const Sites *sites, SiteObject *owner, const Mapping *map)
{
	owner->sites = g_ptr_array_new_with_free_func(g_free);
	owner->name = map ? short_name(owner->mapped) : g_strdup("[unknown]");
	if (map)
		owner->first_map = *map;
	if (!map || !owner->has_query)
		return;
	if (owner->query.kind == OBJECT_KERNEL_MODULE)
		owner->query.load_address = map->start;
	owner->object = object_open(sites->locator, &owner->query);
	object_prepare(owner->object, sites->indexes);
}

/* False, with the address that perf would print, if the object's own is not to be had. */
static bool own_address(const SiteObject *owner, const Mapping *map, uint64_t ip, uint64_t *address)
{
	*address = ip;
	if (!map)
		return false;
	MapExtent extent = {map->start - (map->offset - map->whole_offset), map->whole_size,
	                    map->whole_offset};
	if (owner->object && object_address(owner->object, &extent, ip, address))
		return true;
	*address = owner->mapped->kind == MAPPED_KERNEL ? ip
	           : owner->in_kernel                   ? ip - map->start
	                                                : ip - map->start + map->offset;
	return false;
}

Site *sites_find_uncached(Sites *sites, const AddressSpace *space, uint64_t ip, bool is_caller,
                          bool in_kernel)
{
	const Mapping *map = address_space_find(space, ip - is_caller);
	SiteObject *owner = map ? sites->objects[map->object->index] : sites->unmapped[in_kernel];
	LOCK_SCOPE(&owner->lock);
	if (!owner->sites)
		open_owner(sites, owner, map);

	uint64_t address;
	bool is_located = own_address(owner, map, ip - (is_caller && map), &address);
	uint32_t number = flat_table_intern(&owner->by_address[is_located], address, owner->sites->len);
	if (number == owner->sites->len) {
		Site *site = g_new(Site, 1);
		*site = (Site){owner, address, is_located, .location = UINT32_MAX};
		g_ptr_array_add(owner->sites, site);
	}
	return owner->sites->pdata[number];
}

/* Two threads may both get here, and store the same rule. */
void site_load_rule(Site *site, bool is_caller)
{
	if (site->is_located)
		site->rule = object_unwind_rule(site->owner->object, site->address, is_caller);
	site->has_rule = true;
}
