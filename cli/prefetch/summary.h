/* What dbgprefetch says of its work, while it goes on and once it is done. */
#pragma once

#include "cli/settings.h"
#include "prefetch/prefetch.h"

enum {
	SUMMARY_PROGRESS_MS = 50 /* between calls of summary_show_progress */
};

void summary_show_reading(const RecordingInfo *info);
void summary_show_progress(const Prefetch *prefetch, Fetcher *fetcher);

typedef struct {
	bool every_object;
	bool is_offline;
	/* For the commands that it suggests, of which there are none if `recording` is NULL. */
	const char *recording;
	const Settings *settings;
	const LocatorOptions *places;
} SummaryOptions;

/* On standard output: a line for each object worth one, and the totals. */
void summary_print(const Prefetch *prefetch, const SummaryOptions *options);

/* On standard error: each reason for failure once. Returns whether the run counts as failed. */
bool summary_report_failures(const Prefetch *prefetch);
