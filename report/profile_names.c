/* A profile's modules, locations and functions. */
#include "report/profile_private.h"

#include "symbols/demangle.h"

/* In Location.first_frame until the frames are looked up. */
enum {
	LOCATED,
	UNLOCATED
};

enum {
	NAMED_AT_A_TIME = 64
};

void profile_names_done(ProfileNames *names)
{
	for (size_t i = 0; i < names->location_numbers.count; i++)
		flat_table_done(&names->location_numbers.items[i]);
	vector_done(&names->location_numbers);
	vector_done(&names->owners);
	vector_done(&names->frames);
	flat_table_done(&names->function_numbers);
	flat_table_done(&names->text_numbers);
	vector_done(&names->texts);
	g_string_chunk_free(names->strings);
	resolution_done(&names->resolution);
}

static uint32_t add_module(Profile *profile, const SiteObject *owner)
{
	const MappedObject *mapped = owner->mapped;
	Module module = {
	    .path = mapped && mapped->kind != MAPPED_KERNEL ? mapped->path : owner->name,
	    .name = owner->name,
	    .in_kernel = owner->in_kernel,
	    .object = owner->object,
	    .map_start = owner->first_map.start,
	    .map_end = owner->first_map.end,
	    .map_offset = owner->first_map.offset,
	};
	if (owner->object)
		module.id = object_files(owner->object)->id;
	ProfileNames *names = profile_names(profile);
	vector_push(&names->owners, owner);
	vector_push(&names->location_numbers, (FlatTable){0});
	vector_push(&profile->modules, module);
	return profile->modules.count - 1;
}

uint32_t profile_location(Profile *profile, uint32_t module, uint64_t address)
{
	FlatTable *numbers = &profile_names(profile)->location_numbers.items[module];
	uint32_t location = flat_table_intern(numbers, address, profile->locations.count);
	if (location == profile->locations.count)
		vector_push(&profile->locations, (Location){address, module, LOCATED, 0});
	return location;
}

uint32_t profile_add_site(Profile *profile, Site *site)
{
	SiteObject *owner = site->owner;
	if (owner->module == PROFILE_NONE)
		owner->module = add_module(profile, owner);
	if (site->is_located)
		return site->location = profile_location(profile, owner->module, site->address);
	vector_push(&profile->locations, (Location){site->address, owner->module, UNLOCATED, 0});
	return site->location = profile->locations.count - 1;
}

/* A name or path as views get it. Those of one index are distinct, so their addresses will do as a
 * key, and each is demangled once. */
static const char *intern_text(ProfileNames *names, const char *text, bool is_name)
{
	if (!text)
		return NULL;
	uint32_t number = flat_table_intern(&names->text_numbers, (uintptr_t)text, names->texts.count);
	if (number == names->texts.count) {
		g_autofree char *readable = is_name && !names->no_demangle ? demangle(text, false) : NULL;
		vector_push(&names->texts,
		            g_string_chunk_insert_const(names->strings, readable ? readable : text));
	}
	return names->texts.items[number];
}

static bool same_function(const Function *a, const Function *b)
{
	return a->name == b->name && a->module == b->module && a->start == b->start &&
	       a->inlined == b->inlined && (!a->inlined || a->host == b->host);
}

static uint32_t intern_function(Profile *profile, Function function)
{
	uint32_t fresh = profile->functions.count;
	uint64_t key =
	    flat_hash(flat_hash(function.start + function.inlined) ^ (uintptr_t)function.name) +
	    function.module;
	for (;; key++) {
		uint32_t number = flat_table_intern(&profile_names(profile)->function_numbers, key, fresh);
		if (number == fresh)
			break;
		if (same_function(&profile->functions.items[number], &function))
			return number;
	}
	if (!function.inlined)
		function.host = fresh;
	vector_push(&profile->functions, function);
	return fresh;
}

static void look_up(ProfileNames *names, const Location *location)
{
	const SiteObject *owner = names->owners.items[location->module];
	Resolution *resolution = &names->resolution;
	if (owner->object && location->first_frame == LOCATED) {
		object_resolve(owner->object, location->address, names->indexes, resolution);
		return;
	}
	records_resolve(NULL, NULL, NULL, location->address, resolution);
	if (owner->mapped && owner->mapped->kind == MAPPED_KERNEL_SYMBOL) {
		resolution->frames.items[0].name = owner->mapped->path;
		resolution->symbol_start = 0;
		resolution->symbol_size = owner->first_map.whole_size;
	}
}

static void resolve(Profile *profile, Location *location)
{
	ProfileNames *names = profile_names(profile);
	look_up(names, location);
	const Resolution *resolution = &names->resolution;
	Function function = {.name = intern_text(names, vector_last(&resolution->frames).name, true),
	                     .module = location->module,
	                     .start = resolution->symbol_start,
	                     .size = resolution->symbol_size};
	function.host = intern_function(profile, function);
	function.inlined = true;

	location->first_frame = names->frames.count;
	for (size_t i = 0; i < resolution->frames.count; i++) {
		const SourceFrame *source = &resolution->frames.items[i];
		Frame frame = {function.host, source->line, intern_text(names, source->file, false)};
		if (i + 1 < resolution->frames.count) {
			/* Its name is in a dwz file that is missing. */
			if (!source->name)
				continue;
			function.name = intern_text(names, source->name, true);
			frame.function = intern_function(profile, function);
		}
		vector_push(&names->frames, frame);
	}
	location->frame_count = names->frames.count - location->first_frame;
}

bool profile_name_ahead(Profile *profile)
{
	ProfileNames *names = profile_names(profile);
	uint32_t first = names->named, end = MIN(first + NAMED_AT_A_TIME, profile->locations.count);
	for (; names->named < end; names->named++) {
		Location *location = &profile->locations.items[names->named];
		Object *object = profile->modules.items[location->module].object;
		if (object && !object_is_ready(object, names->indexes))
			break;
		resolve(profile, location);
	}
	return names->named > first;
}

const Frame *profile_frames(Profile *profile, uint32_t number, uint32_t *count)
{
	/* In order, so that functions get the same numbers however far naming had run ahead. */
	ProfileNames *names = profile_names(profile);
	while (G_UNLIKELY(names->named <= number))
		resolve(profile, &profile->locations.items[names->named++]);
	const Location *location = &profile->locations.items[number];
	*count = location->frame_count;
	return names->frames.items + location->first_frame;
}
