/* From a run-time address to its site: the object that it lies in, its address there, and how to
 * unwind from it. Each is worked out once, however many processes and samples share it. */
#pragma once

#include "base/flat_table.h"
#include "base/parallel.h"
#include "perfdata/recording.h"
#include "symbols/object.h"

/* One of the recording's objects, or the addresses that lie in none. */
typedef struct {
	const MappedObject *mapped; /* NULL for the latter */
	bool in_kernel;
	bool has_query;
	ObjectQuery query;
	uint32_t module; /* the profile's, which alone uses it */

	/* Set, under the lock, when the first site is made, and constant from then on. */
	Mapping first_map;
	char *name;     /* as perf report prints it */
	Object *object; /* NULL if there is nothing to open */

	pthread_mutex_t lock;
	FlatTable by_address[2]; /* by is_located; leads into `sites` */
	GPtrArray *sites;
} SiteObject;

typedef struct {
	SiteObject *owner;
	uint64_t address;
	bool is_located; /* if not, the address is an offset or a run-time one, and names nothing */
	_Atomic bool has_rule;
	const UnwindRule *_Atomic rule; /* read it with site_rule */
	uint32_t location;              /* the profile's, which alone uses it */
} Site;

typedef struct Sites Sites;

/* Objects start on `indexes` as soon as they are opened. */
Sites *sites_new(const Locator *locator, IndexSet indexes);
void sites_free(Sites *sites);

/* Call from the recording's thread after each read, before the batch goes to another. */
void sites_add_objects(Sites *sites, const Recording *recording);

/* One thread's view of the sites, which answers most questions without a lock. */
typedef struct {
	const AddressSpace *space;
	uint64_t ip;
	Site *site;
} SiteCacheEntry;

enum {
	SITE_CACHE_ENTRIES = 1 << 14
};

typedef struct {
	Sites *sites;
	SiteCacheEntry entries[2][SITE_CACHE_ENTRIES]; /* by is_caller */
} SiteCache;

SiteCache *sites_take_cache(Sites *sites);
void sites_return_cache(SiteCache *cache);

Site *sites_find_uncached(Sites *sites, const AddressSpace *space, uint64_t ip, bool is_caller,
                          bool in_kernel);

/* A caller's site is the byte before its return address, which lies within the call. */
static inline Site *site_find(SiteCache *cache, const AddressSpace *space, uint64_t ip,
                              bool is_caller, bool in_kernel)
{
	if (G_UNLIKELY(!space))
		return sites_find_uncached(cache->sites, space, ip, is_caller, in_kernel);
	SiteCacheEntry *entry =
	    &cache->entries[is_caller][flat_hash(ip ^ (uintptr_t)space << 16) % SITE_CACHE_ENTRIES];
	if (G_UNLIKELY(entry->ip != ip || entry->space != space))
		*entry = (SiteCacheEntry){
		    space, ip, sites_find_uncached(cache->sites, space, ip, is_caller, in_kernel)};
	return entry->site;
}

void site_load_rule(Site *site, bool is_caller);

/* NULL if the object has no rule for it. */
static inline const UnwindRule *site_rule(Site *site, bool is_caller)
{
	if (G_UNLIKELY(!site->has_rule))
		site_load_rule(site, is_caller);
	return site->rule;
}
