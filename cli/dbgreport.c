/* dbgreport: a perf recording as a report, or in another format. */
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/report/destination.h"
#include "cli/report/notes.h"
#include "cli/report/siblings.h"
#include "report/views/header.h"

#include <inttypes.h>

/* Draws the report so far, unless the filters have let nothing through yet. */
static void redraw(View *view, Destination *destination)
{
	g_autoptr(GError) error = NULL;
	destination_begin_screen(destination);
	if ((!view_write(view, &error) || !view->shown.count) && destination->is_terminal) {
		buffer_add(&view->output->buffer, "Waiting for samples. ");
		buffer_add_printable(&view->output->buffer, error ? error->message : "");
		buffer_add_char(&view->output->buffer, '\n');
	}
	output_flush(view->output);
}

static bool read_samples(View *view, Destination *destination, bool live, GError **error)
{
	gint64 next_draw = g_get_monotonic_time() + G_USEC_PER_SEC;
	const RecordingInfo *info = recording_info(view->profile->recording);
	const ProfileSample *samples;
	size_t count;
	while (!view->output->failure && profile_next(view->profile, &samples, &count, error)) {
		if (!live && destination_allows_progress(destination))
			progress_show(info->bytes_read, info->bytes_total, "Reading: %" PRIu64 " samples",
			              info->sample_records);
		if (!view_add_samples(view, samples, count, error))
			return false;
		/* Whoever reads a live pipe through us should not wait for a buffer to fill. */
		if (info->is_stream)
			output_flush(view->output);
		gint64 now = live ? g_get_monotonic_time() : 0;
		if (now >= next_draw) {
			redraw(view, destination);
			/* However slow drawing gets, it leaves half the time for reading, or perf loses
			 * samples. */
			next_draw = now + MAX(G_USEC_PER_SEC, 2 * (g_get_monotonic_time() - now));
		}
	}
	return !*error;
}

static bool write_view(View *view, const Arguments *arguments, Destination *destination,
                       GError **error)
{
	if (arguments->live)
		destination_begin_screen(destination);
	else if (destination_allows_progress(destination))
		progress_show(0, 0, "Indexing symbols and naming %zu addresses",
		              view->profile->locations.count);
	return view_write(view, error) && destination_commit(destination, error);
}

static bool write_header_only(Recording *recording, Destination *destination, GError **error)
{
	/* A pipe's header arrives with its first records. */
	SampleBatch *batch = recording_read(recording, error);
	g_clear_pointer(&batch, sample_batch_free);
	if (*error)
		return false;
	header_write(recording, &destination->output.buffer);
	return destination_commit(destination, error);
}

static bool report_once(Arguments *arguments, const char *path, bool hopefully,
                        Destination *destination, GError **error)
{
	g_autoptr(Cache) cache = settings_open_cache(&arguments->settings, error);
	g_autoptr(Recording) recording = cache ? recording_open(path, error) : NULL;
	if (!recording)
		return false;
	if (arguments->header_only)
		return write_header_only(recording, destination, error);
	if (hopefully)
		recording_read_hopefully(recording);

	arguments->locator.cache = cache;
	g_autoptr(Locator) locator = locator_new(&arguments->locator);
	g_autoptr(Profile) profile = profile_new(recording, locator, &arguments->profile);
	g_auto(View) view = {arguments->format, &arguments->view, profile, locator,
	                     .output = &destination->output};
	view_init(&view, &arguments->filters);
	if (!read_samples(&view, destination, arguments->live, error))
		return false;
	if (destination->output.failure)
		return destination_commit(destination, error);
	bool written = write_view(&view, arguments, destination, error);
	destination_close(destination);

	/* Missing symbols may be why a filter matched nothing. A closed pipe ends the run quietly, but
	 * leaving the pager early is the usual way to finish. */
	bool matched_nothing = g_error_matches(*error, DBG_ERROR, DBG_ERROR_ABSENT);
	if ((written || matched_nothing) &&
	    (!destination->output.failure || destination->is_terminal) && !arguments->view.quiet)
		print_closing_notes(&view, arguments);
	return written;
}

static bool report(Arguments *arguments, const char *path, Destination *destination, GError **error)
{
	bool writes_only_at_end = !arguments->format->add_sample && !arguments->live;
	if (report_once(arguments, path, writes_only_at_end, destination, error))
		return true;
	if (!g_error_matches(*error, DBG_ERROR, DBG_ERROR_AGAIN))
		return false;
	g_clear_error(error);
	return report_once(arguments, path, false, destination, error);
}

static bool run(Arguments *arguments, GError **error)
{
	g_auto(Destination) destination = {0};
	if (!settings_load(&arguments->settings, error) ||
	    !destination_open(&destination, arguments, error))
		return false;
	g_autofree char *path = find_recording(arguments, error);
	if (!path)
		return false;

	/* What could be fetched is still worth a report, but the run has failed. */
	g_autoptr(GError) fetch_error = NULL;
	if (arguments->fetch)
		fetch_symbols(arguments, path, &fetch_error);
	if (!report(arguments, path, &destination, error))
		return false;
	return !fetch_error ||
	       fail(error, DBG_ERROR_FAILED, "%s, so the output may lack names", fetch_error->message);
}

int main(int argc, char **argv)
{
	command_init("dbgreport");
	g_auto(Arguments) arguments;
	arguments_parse(&arguments, argc, argv);
	g_autoptr(GError) error = NULL;
	return run(&arguments, &error) ? EXIT_SUCCESS : command_fail(error);
}
