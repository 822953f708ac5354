/* Counts of what the recording held and of the work done to name it, as "name: value" lines. */
#include "report/views/view.h"

#include <inttypes.h>

static bool write_stats(View *view, G_GNUC_UNUSED GError **error)
{
	Profile *profile = view->profile;
	uint64_t unnamed = 0;
	for (uint32_t location = 0; location < profile->locations.count; location++) {
		uint32_t count;
		const Frame *frames = profile_frames(profile, location, &count);
		unnamed += !view_function(view, frames[count - 1].function)->name;
	}

	/* A Thread is one under one name. */
	g_auto(FlatTable) threads = {0};
	for (size_t i = 0; i < profile->threads.count; i++)
		flat_table_intern(
		    &threads, flat_key(profile->threads.items[i].pid, profile->threads.items[i].tid), 0);

	const RecordingInfo *info = recording_info(profile->recording);
	SymbolStats symbols = symbol_stats();
	const struct {
		const char *name;
		uint64_t value;
	} counts[] = {
	    {"samples", info->sample_records},
	    {"lost_samples", info->lost_samples},
	    {"truncated_stacks", profile->truncated_count},
	    {"events", recording_event_count(profile->recording)},
	    {"threads", threads.count},
	    {"objects", profile->modules.count},
	    {"addresses", profile->locations.count},
	    {"unnamed_addresses", unnamed},
	    {"functions", profile->functions.count},
	    {"indexes_built", symbols.indexes_built},
	    {"indexes_loaded", symbols.indexes_loaded},
	    {"sections_inflated", symbols.sections_inflated},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
		buffer_printf(&view->output->buffer, "%s: %" PRIu64 "\n", counts[i].name, counts[i].value);
	return true;
}

const Format FORMAT_STATS = {"stats", .write = write_stats};
