#include "prefetch/export.h"
#include "base/file.h"
#include "cli/cache/commands.h"
#include "cli/output_file.h"

#include <string.h>

enum {
	LACKING_SHOWN = 5
};

static int open_output(const char *path, GError **error)
{
	bool is_standard = strcmp(path, "-") == 0;
	if (is_standard && isatty(STDOUT_FILENO))
		command_usage_error("a bundle is not for a terminal: redirect standard output");
	int fd = is_standard ? dup(STDOUT_FILENO) : output_file_open(path, 0600, error);
	if (is_standard && fd < 0)
		error_set_from_errno(error, "cannot write to standard output");
	return fd;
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
		command_note("%s: the bundle lacks %s; if a server has any, run dbgprefetch on the "
		             "recording, and export again",
		             path, count_phrase(lacking->len, "sampled object").text);
	return true;
}

static bool write_bundle(int fd, const Invocation *invocation, const char *const *recordings,
                         BundleTotals *totals, GError **error)
{
	g_autoptr(BundleWriter) bundle = bundle_writer_new(invocation->cache, fd, error);
	if (!bundle)
		return false;
	/* Recordings come first, since the machine may have better copies than the cache. */
	for (; *recordings; recordings++) {
		if (!add_recording(bundle, invocation, *recordings, error))
			return false;
	}
	size_t damaged = 0;
	if (invocation->all &&
	    !bundle_add_cache(bundle, invocation->sources, !invocation->symbols_only, &damaged, error))
		return false;
	if (damaged > 0)
		command_note("left out %s: run 'dbgcache verify'",
		             count_phrase(damaged, "damaged file").text);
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
	/* The bundle's disk may be unplugged as soon as this command has ended. */
	if (written && !output_file_commit(fd, true))
		written = fail_errno(&error, "cannot write to %s", output);
	output_file_abandon();
	if (!written)
		return command_fail(error);
	command_note("wrote %s (%s before compression) to %s", count_phrase(totals.files, "file").text,
	             size_phrase(totals.bytes).text, strcmp(output, "-") ? output : "standard output");
	if (totals.has_recording)
		command_note("a recording can hold stack memory, so keep the bundle as private as it; "
		             "--symbols-only leaves it out");
	return EXIT_SUCCESS;
}
