#include "prefetch/export.h"
#include "base/file.h"
#include "cli/cache/commands.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
	LACKING_SHOWN = 5
};

/* A bundle is written under another name, so that a failure leaves the last good one in place. */
static char *volatile unfinished;

static void abandon(int signal_number)
{
	if (unfinished)
		unlink(unfinished);
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

static int open_output(const char *path, GError **error)
{
	struct stat status;
	int fd;
	if (strcmp(path, "-") == 0) {
		if (isatty(STDOUT_FILENO))
			command_usage_error("a bundle is not for a terminal: redirect standard output");
		fd = dup(STDOUT_FILENO);
	} else if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	} else {
		unfinished = g_strconcat(path, ".XXXXXX", NULL);
		fd = g_mkstemp_full(unfinished, O_WRONLY | O_CLOEXEC, 0600);
		const int signals[] = {SIGINT, SIGTERM, SIGHUP};
		for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
			if (signal(signals[i], abandon) == SIG_IGN)
				signal(signals[i], SIG_IGN);
		}
	}
	if (fd < 0)
		error_set_from_errno(error, "cannot write %s", path);
	return fd;
}

/* A folder that may be written but not read cannot be synced. */
static bool rename_durably(const char *from, const char *to)
{
	g_autofree char *name = g_path_get_dirname(to);
	AUTO_CLOSE int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return rename(from, to) == 0 && (folder < 0 || file_sync(folder));
}

/* The bundle's disk may be unplugged as soon as this command has ended. */
static bool close_output(int fd, const char *path, bool succeeded, GError **error)
{
	g_autofree char *written = unfinished;
	if (succeeded && (!file_sync(fd) || (written && !rename_durably(written, path))))
		succeeded = fail_errno(error, "cannot write %s", path);
	if (!succeeded && written)
		unlink(written);
	unfinished = NULL;
	return succeeded;
}

static bool add_recording(BundleWriter *bundle, const Invocation *invocation, const char *path,
                          GError **error)
{
	g_autoptr(Locator) locator =
	    locator_new(&(LocatorOptions){.cache = invocation->cache,
	                                  .symfs = invocation->symfs,
	                                  .buildid_dir = invocation->buildid_dir});
	g_autoptr(GPtrArray) lacking = g_ptr_array_new_with_free_func(g_free);
	ExportOptions options = {invocation->sources, !invocation->symbols_only};
	if (!export_recording(bundle, locator, path, &options, lacking, error))
		return false;
	for (size_t i = 0; i < MIN(lacking->len, LACKING_SHOWN); i++)
		command_note("%s: found no file for %s", path, (const char *)lacking->pdata[i]);
	if (lacking->len > 0)
		command_note("%s: the bundle lacks %s; run dbgprefetch on the recording, and export again",
		             path, count_phrase(lacking->len, "sampled object").text);
	return true;
}

static bool write_bundle(int fd, const Invocation *invocation, const char *const *recordings,
                         BundleTotals *totals, GError **error)
{
	g_autoptr(BundleWriter) bundle = bundle_writer_new(fd, error);
	size_t damaged = 0;
	if (!bundle ||
	    (invocation->all && !bundle_add_cache(bundle, invocation->cache, invocation->sources,
	                                          !invocation->symbols_only, &damaged, error)))
		return false;
	if (damaged > 0)
		command_note("left out %s: run 'dbgcache verify'",
		             count_phrase(damaged, "damaged file").text);
	for (; *recordings; recordings++) {
		if (!add_recording(bundle, invocation, *recordings, error))
			return false;
	}
	return bundle_finish(bundle, totals, error);
}

/* As after `export -o perf.data`, with the bundle's name forgotten. */
static bool is_recording(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path, NULL, NULL);
	char magic[8];
	return fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic &&
	       memcmp(magic, "PERFILE2", sizeof magic) == 0;
}

int run_export(const Invocation *invocation)
{
	static const char *const usual[] = {"perf.data", NULL};
	const char *output = invocation->output;
	if (!output || !*output)
		command_usage_error("export needs -o BUNDLE, such as -o profile.tar.zst");
	if (is_recording(output))
		command_usage_error("-o %s would overwrite a recording: -o names the bundle", output);
	const char *const *recordings = (const char *const *)invocation->arguments;
	if (!*recordings && !invocation->all)
		recordings = usual;

	g_autoptr(GError) error = NULL;
	BundleTotals totals = {0};
	AUTO_CLOSE int fd = open_output(output, &error);
	bool written = fd >= 0 && write_bundle(fd, invocation, recordings, &totals, &error);
	if (!close_output(fd, output, written, &error))
		return command_fail(error);
	command_note("wrote %s (%s before compression) to %s", count_phrase(totals.files, "file").text,
	             size_phrase(totals.bytes).text, strcmp(output, "-") ? output : "standard output");
	if (*recordings && !invocation->symbols_only)
		command_note("a recording can hold stack memory, so keep the bundle as private as it; "
		             "--symbols-only leaves it out");
	return EXIT_SUCCESS;
}
