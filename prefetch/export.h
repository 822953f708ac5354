/* What recordings need, as files of a bundle and as entries of the cache. */
#pragma once

#include "cache/bundle_writer.h"
#include "symbols/locator.h"

typedef struct {
	bool with_sources;
	bool with_recording;
} ExportOptions;

/* Adds every file that a report of the recording would read on this machine, under the name by
 * which another machine's locator will look for it. Appends to `lacking`, as strings, the paths of
 * sampled objects for which there is no file at all. */
bool export_recording(BundleWriter *bundle, const Locator *locator, const char *path,
                      const ExportOptions *options, GPtrArray *lacking, GError **error);

/* The names, as upkeep.h takes them, of every entry that a report of the recording could use.
 * The first stands for the recording itself. */
GPtrArray *recording_entry_names(Cache *cache, const char *path, GError **error);
