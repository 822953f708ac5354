/* dbgcache verify, gc, forget, pin and unpin. */
#include "cache/upkeep.h"
#include "cache/index.h"
#include "cli/cache/commands.h"
#include "prefetch/export.h"

#include <string.h>

int run_verify(const Invocation *invocation)
{
	Verification result = cache_verify(invocation->cache);
	g_autoptr(GPtrArray) problems = result.problems;
	for (size_t i = 0; i < problems->len; i++)
		print_line("%s", (const char *)problems->pdata[i]);
	print_line("Checked %s (%s): %u bad.", count_phrase(result.files, "file").text,
	           size_phrase(result.bytes).text, problems->len);
	if (problems->len == 0)
		return EXIT_SUCCESS;
	command_note("what was set aside is in %s/damaged until the next gc; fetch or import it again",
	             cache_folder(invocation->cache));
	return EXIT_FAILURE;
}

int run_gc(const Invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	Collection result;
	if (!cache_collect(invocation->cache, &result, &error))
		return command_fail(error);
	uint64_t cap = invocation->settings->max_bytes;
	print_line("Freed %s in %s. The cache holds %s of %s.", size_phrase(result.removed_bytes).text,
	           count_phrase(result.removed_entries, "folder").text,
	           size_phrase(result.kept_bytes).text, size_phrase(cap).text);
	if (result.pinned_bytes > cap)
		command_note("pinned files alone take %s, which is over the cap: see 'dbgcache list', then "
		             "unpin some or raise max-size",
		             size_phrase(result.pinned_bytes).text);
	return EXIT_SUCCESS;
}

/* The entries that one argument stands for. */
typedef struct {
	GPtrArray *names;
	bool is_recording;
} Target;

static void target_done(Target *target)
{
	g_clear_pointer(&target->names, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_done)

static bool read_target(Target *target, Cache *cache, const char *argument, GError **error)
{
	BuildId id, spellings[3];
	bool exists = strcmp(argument, "-") == 0 || g_file_test(argument, G_FILE_TEST_EXISTS);
	target->is_recording = exists;
	if (exists)
		return (target->names = recording_entry_names(cache, argument, error));
	if (!build_id_parse(&id, argument, strlen(argument)))
		return fail(error, DBG_ERROR_ABSENT, "%s is neither a build-id nor a recording", argument);
	target->names = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0, count = build_id_spellings(&id, spellings); i < count; i++)
		g_ptr_array_add(target->names, g_strdup(build_id_hex(&spellings[i]).text));
	return true;
}

static bool set_pins(Cache *cache, const Target *target, Pinning *pinning, GError **error)
{
	/* A pin by id has a holder too, so that no recording's unpin undoes it. */
	pinning->holder = target->is_recording ? target->names->pdata[0]
	                  : pinning->pinned    ? "id"
	                                       : NULL;
	for (size_t i = 0; i < target->names->len; i++) {
		if (!cache_set_pinned(cache, target->names->pdata[i], pinning, error))
			return false;
	}
	return true;
}

void hold_pins_for(Cache *cache, const char *recording)
{
	g_autofree char *folder = g_path_get_dirname(recording);
	bool is_pinned = entry_is_pinned(recording) || entry_is_pinned(folder);
	g_auto(Target) target = {0};
	if (is_pinned && read_target(&target, cache, recording, NULL))
		set_pins(cache, &target, &(Pinning){.pinned = true, .adds_no_pin = true}, NULL);
}

static bool pin_target(Cache *cache, const char *argument, bool pinned, GError **error)
{
	g_auto(Target) target = {0};
	Pinning pinning = {.pinned = pinned};
	if (!read_target(&target, cache, argument, error) || !set_pins(cache, &target, &pinning, error))
		return false;
	const char *verb = pinned ? "Pinned" : "Unpinned";
	if (!target.is_recording && pinning.done == 0)
		return fail(error, DBG_ERROR_ABSENT, "%s is not in the cache: see 'dbgcache list'",
		            argument);
	if (target.is_recording)
		print_line("%s the cached files of %s for %s.", verb,
		           count_phrase(pinning.done, "object").text, argument);
	else
		print_line("%s %s.", verb, argument);
	if (pinning.left_for_others > 0)
		command_note(
		    "left %s, pinned for other recordings or by id: to unpin one anyway, name its id",
		    count_phrase(pinning.left_for_others, "object").text);
	if (pinned && pinning.done == 0)
		command_note(
		    "nothing that it needs is in the cache: if dbgprefetch fetches any, pin it again");
	return true;
}

static int pin_all(const Invocation *invocation, bool pinned)
{
	if (!invocation->arguments[0])
		command_usage_error("name a build-id or a recording");
	int status = EXIT_SUCCESS;
	for (char **argument = invocation->arguments; *argument; argument++) {
		g_autoptr(GError) error = NULL;
		if (!pin_target(invocation->cache, *argument, pinned, &error))
			status = command_fail(error);
	}
	return status;
}

int run_pin(const Invocation *invocation)
{
	return pin_all(invocation, true);
}

int run_unpin(const Invocation *invocation)
{
	return pin_all(invocation, false);
}

/* A recording shares libraries with others, so it takes no pinned file with it. */
static bool forget_target(const Invocation *invocation, const char *argument, GArray *ids,
                          Forgotten *counts, GError **error)
{
	g_auto(Target) target = {0};
	if (!read_target(&target, invocation->cache, argument, error))
		return false;
	for (size_t i = 0; i < target.names->len; i++) {
		const char *name = target.names->pdata[i];
		BuildId id;
		if (build_id_parse(&id, name, strlen(name)))
			g_array_append_val(ids, id);
		if (!invocation->misses &&
		    !cache_forget(invocation->cache, name, !target.is_recording, counts, error))
			return false;
	}
	return true;
}

int run_forget(const Invocation *invocation)
{
	bool is_selective = invocation->arguments[0];
	if (!is_selective && !invocation->misses)
		command_usage_error("name a build-id or a recording, or give --misses");
	int status = EXIT_SUCCESS;
	Forgotten counts = {0};
	g_autoptr(GArray) ids = g_array_sized_new(FALSE, FALSE, sizeof(BuildId), 1);
	for (char **argument = invocation->arguments; *argument; argument++) {
		g_autoptr(GError) error = NULL;
		if (!forget_target(invocation, *argument, ids, &counts, &error))
			status = command_fail(error);
	}
	if (is_selective && ids->len == 0)
		return status;

	g_autoptr(CacheIndex) index = cache_index_open(invocation->cache);
	int64_t misses = cache_misses_forget(
	    index, is_selective ? (const BuildId *)(void *)ids->data : NULL, ids->len);
	print_line("Forgot the files of %s, and %s.", count_phrase(counts.removed, "object").text,
	           count_phrase(MAX(misses, 0), "miss").text);
	if (counts.left_pinned > 0)
		command_note("left %s: unpin first, or name them by id",
		             count_phrase(counts.left_pinned, "pinned object").text);
	if (misses >= 0)
		return status;
	command_note("cannot change %s/index.sqlite, so its misses stand: it is locked or read-only",
	             cache_folder(invocation->cache));
	return EXIT_FAILURE;
}
