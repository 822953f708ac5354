/* One run of one format over a profile: what the command drives, and what every format is given.
 *
 * Fill in the first fields of a zeroed View and call view_init. Pass it each batch of samples, then
 * call view_write; that may be repeated as more samples arrive. */
#pragma once

#include "report/views/frame_texts.h"
#include "report/views/options.h"
#include "report/views/output.h"
#include "report/views/selection.h"

typedef struct View View;

typedef struct {
	const char *name;
	bool needs_lines, needs_threads; /* whatever the options */
	bool is_file;                    /* of no use on a terminal */
	/* Any may be NULL. Samples come in time order: all to the first, and to the second those that
	 * pass the filters. */
	void (*notice_sample)(View *view, const ProfileSample *sample);
	void (*add_sample)(View *view, const ProfileSample *sample);
	bool (*write)(View *view, GError **error);
} Format;

extern const Format FORMAT_REPORT, FORMAT_SCRIPT, FORMAT_FOLDED, FORMAT_JSON, FORMAT_FLAMEGRAPH,
    FORMAT_PPROF, FORMAT_ANNOTATE, FORMAT_STATS;

struct View {
	const Format *format;
	const ViewOptions *options;
	Profile *profile;
	const Locator *locator;
	Output *output;

	Selection selection;
	Summary summary;
	Interval sample_times; /* of all samples, filtered or not */
	GPtrArray *notes;      /* sentences for the user, from the last view_write */

	/* For a format's `write`. */
	Sums shown;            /* the sums that pass the filters */
	VECTOR(Weight) totals; /* by event: what percentages are of */

	/* For a format's `notice_sample` and `add_sample`. */
	FrameTexts frame_texts;
	VECTOR(uint64_t) load_biases; /* by module */
	uint32_t stacks_seen;
	size_t event_width;
};

void view_init(View *view, const Filters *filters);
void view_done(View *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(View, view_done)

/* Whether the profile must be made with files and lines. */
bool view_needs_lines(const Format *format, const ViewOptions *options);

bool view_add_samples(View *view, const ProfileSample *samples, size_t count, GError **error);

/* Fails with DBG_ERROR_ABSENT if the filters leave nothing. */
bool view_write(View *view, GError **error);

/* The rest is for the formats. */

void view_note(View *view, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For formats in which different events cannot be added up: unless the user chose some, this leaves
 * only the first in `shown`, with a note. */
void view_keep_one_event(View *view);

/* "file.c:12", with the folder if the user asked for it. A line of PROFILE_NONE is left out. */
void view_add_srcline(const View *view, Buffer *buffer, const char *file, uint32_t line);

static inline const Source *view_source(const View *view, uint32_t source)
{
	return &view->summary.sources.items[source];
}

static inline const Thread *view_thread(const View *view, uint32_t source)
{
	return &view->profile->threads.items[view_source(view, source)->thread];
}

static inline const Function *view_function(const View *view, uint32_t function)
{
	return &view->profile->functions.items[function];
}

static inline const Module *view_module(const View *view, uint32_t function)
{
	return &view->profile->modules.items[view_function(view, function)->module];
}

static inline const Event *view_event(const View *view, uint32_t event)
{
	return recording_event(view->profile->recording, event);
}
