#include "cli/report/siblings.h"

#include "base/file.h"
#include "cli/command.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

static GPtrArray *start_command(const char *name)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *folder = self ? g_path_get_dirname(self) : g_strdup("");
	GPtrArray *command = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(command, g_build_filename(folder, name, NULL));
	return command;
}

static void add_words(GPtrArray *command, const GPtrArray *words)
{
	for (guint i = 0; i < words->len; i++)
		g_ptr_array_add(command, g_strdup(words->pdata[i]));
}

/* Returns what the command printed. If it was interrupted, so are we. */
static char *run_command(GPtrArray *command, const char *operand, GError **error)
{
	g_ptr_array_add(command, g_strdup("--"));
	g_ptr_array_add(command, g_strdup(operand));
	g_ptr_array_add(command, NULL);
	g_autofree char *printed = NULL;
	int status;
	if (!g_spawn_sync(NULL, (char **)command->pdata, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
	                  &printed, NULL, &status, error))
		return NULL;
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
		raise(SIGINT);
	if (status == 0)
		return g_steal_pointer(&printed);
	g_autofree char *name = g_path_get_basename(command->pdata[0]);
	g_set_error(error, DBG_ERROR, DBG_ERROR_FAILED, "%s failed on %s", name, operand);
	return NULL;
}

static bool is_bundle(const char *path)
{
	static const uint8_t zstd_magic[] = {0x28, 0xb5, 0x2f, 0xfd};
	uint8_t start[sizeof zstd_magic];
	AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? -1 : file_open_regular(path, NULL, NULL);
	return fd >= 0 && pread(fd, start, sizeof start, 0) == sizeof start &&
	       memcmp(start, zstd_magic, sizeof start) == 0;
}

char *find_recording(const Arguments *arguments, GError **error)
{
	const char *input = arguments->input;
	if (!is_bundle(input))
		return g_strdup(input);
	g_autoptr(GPtrArray) command = start_command("dbgcache");
	g_ptr_array_add(command, g_strdup("import"));
	g_ptr_array_add(command, g_strdup("--print-recordings"));
	add_words(command, arguments->cache_options);
	g_autofree char *printed = run_command(command, input, error);
	if (!printed)
		return NULL;

	g_auto(GStrv) paths = g_strsplit(g_strchomp(printed), "\n", -1);
	guint count = g_strv_length(paths);
	if (count == 1)
		return g_strdup(paths[0]);
	g_autofree char *list = g_strjoinv(", ", paths);
	if (count)
		g_set_error(error, DBG_ERROR, DBG_ERROR_FAILED,
		            "%s is imported, and holds %u recordings; name one of them: %s", input, count,
		            list);
	else
		g_set_error(error, DBG_ERROR, DBG_ERROR_FAILED,
		            "%s is imported, but holds no recording: name the recording to report on",
		            input);
	return NULL;
}

bool fetch_symbols(const Arguments *arguments, const char *recording, GError **error)
{
	g_autoptr(GPtrArray) command = start_command("dbgprefetch");
	add_words(command, arguments->cache_options);
	add_words(command, arguments->network_options);
	const char *passed[][2] = {{"--symfs=", arguments->locator.symfs},
	                           {"--buildid-dir=", arguments->locator.buildid_dir}};
	for (size_t i = 0; i < G_N_ELEMENTS(passed); i++) {
		if (passed[i][1])
			g_ptr_array_add(command, g_strconcat(passed[i][0], passed[i][1], NULL));
	}
	if (arguments->format == &FORMAT_ANNOTATE)
		g_ptr_array_add(command, g_strdup("--sources"));
	g_autofree char *printed = run_command(command, recording, error);
	if (printed && !arguments->view.quiet)
		fputs(printed, stderr);
	return printed != NULL;
}
