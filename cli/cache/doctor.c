/* dbgcache doctor: the set-up in force, each fault in it, and what to type to mend that. */
#include "cli/cache/commands.h"
#include "fetch/probe.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define USUAL_PROXY "http://127.0.0.1:8033"

typedef enum {
	FINDING_OK,
	FINDING_NOTE,
	FINDING_FAULT,
} Finding;

typedef struct {
	const Settings *settings;
	size_t faults;
	GPtrArray *proxies; /* the UpstreamSpecs of this user's own proxies, running or not */
	char *failing_upstream;
} Doctor;

G_GNUC_PRINTF(3, 4) static void say(Doctor *doctor, Finding finding, const char *format, ...)
{
	static const char *const labels[] = {"ok", "note", "FAULT"};
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	print_line("  %-6s%s", labels[finding], text);
	doctor->faults += finding == FINDING_FAULT;
}

#define advise(...) print_line("        -> " __VA_ARGS__)

static void heading(const char *title)
{
	print_line("%s", title);
	fflush(stdout);
}

static void check_settings(Doctor *doctor)
{
	const Settings *settings = doctor->settings;
	heading("Settings");
	say(doctor, FINDING_OK, "cache: %s (%s)", settings->cache.text, settings->cache.origin);
	say(doctor, FINDING_OK, "max-size: %s (%s)", settings->max_size.text,
	    settings->max_size.origin);
	say(doctor, FINDING_OK, "offline: %s (%s)", settings->is_offline ? "yes" : "no",
	    settings->offline.origin);
	if (settings->listen_token.text)
		say(doctor, FINDING_OK, "listen-token: set (%s)", settings->listen_token.origin);
	g_autofree char *inside = g_build_filename(settings->cache.text, ".", NULL);
	if (access(inside, W_OK) != 0 && errno != ENOENT) {
		say(doctor, FINDING_FAULT, "nothing can be stored in the cache: %s", g_strerror(errno));
		g_autofree char *quoted = g_shell_quote(settings->cache.text);
		advise("sudo chown -R \"$USER\" %s, or set DBGPROXY_CACHE to another folder", quoted);
	}
}

static gboolean same_url(const void *a, const void *b)
{
	return strcmp(((const UpstreamSpec *)a)->url, ((const UpstreamSpec *)b)->url) == 0;
}

static bool is_local(const UpstreamSpec *server)
{
	return g_regex_match_simple("^https?://(localhost|127(\\.\\d+){3}|\\[::1\\])(:|/|$)",
	                            server->url, G_REGEX_CASELESS, 0);
}

static void describe_proxy(Doctor *doctor, const UpstreamSpec *proxy, const json_t *status)
{
	const char *cache = json_string_value(json_object_get(status, "cache"));
	say(doctor, FINDING_OK, "a proxy runs at %s%s", proxy->url,
	    json_is_true(json_object_get(status, "offline")) ? ", offline" : "");
	if (cache && strcmp(cache, doctor->settings->cache.text) != 0) {
		say(doctor, FINDING_NOTE, "its cache is another folder, %s", cache);
		advise("give dbgcache the same --cache to look after that one");
	}
	const json_t *upstreams = json_object_get(status, "upstreams");
	for (size_t i = 0; i < json_array_size(upstreams); i++) {
		const json_t *upstream = json_array_get(upstreams, i);
		const char *url = json_string_value(json_object_get(upstream, "url"));
		const char *fault = json_string_value(json_object_get(upstream, "fault"));
		if (!url)
			continue;
		if (!json_is_false(json_object_get(upstream, "up"))) {
			say(doctor, FINDING_OK, "it asks %s", url);
			continue;
		}
		bool optional = json_is_true(json_object_get(upstream, "optional"));
		say(doctor, optional ? FINDING_NOTE : FINDING_FAULT, "it finds %s failing: %s", url,
		    fault ? fault : "no reason given");
		if (!optional && !doctor->failing_upstream)
			doctor->failing_upstream = g_strdup(url);
	}
}

/* Returns whether a proxy runs there. */
static bool look_for_proxy(Doctor *doctor, const UpstreamSpec *server, bool is_named)
{
	g_autoptr(GError) error = NULL;
	/* Another machine's server in DEBUGINFOD_URLS is checked as an upstream. */
	if (!is_local(server) && is_named)
		return false;
	if (!is_local(server) && doctor->settings->is_offline) {
		say(doctor, FINDING_NOTE, "%s is another machine's, and so left alone while offline",
		    server->url);
		return false;
	}
	json_auto_t *status = fetch_proxy_status(server, &error);
	if (status || error->code == DBG_ERROR_ABSENT)
		g_ptr_array_add(doctor->proxies, upstream_spec_copy(server));
	if (status) {
		describe_proxy(doctor, server, status);
	} else if (error->code == DBG_ERROR_ABSENT) {
		say(doctor, is_named ? FINDING_FAULT : FINDING_NOTE, "no proxy runs at %s%s", server->url,
		    is_named ? ", which DEBUGINFOD_URLS names" : "");
		advise("dbgproxy setup (for good), or dbgproxy & (for now)");
	} else if (!is_named) {
		say(doctor, FINDING_NOTE, "something other than a proxy is at %s: %s", server->url,
		    error->message);
		advise("dbgproxy --listen 127.0.0.1:PORT with another port");
	}
	return status;
}

static void check_proxy(Doctor *doctor, const UpstreamSpec *usual)
{
	heading("Proxy");
	const char *variable = g_getenv("DEBUGINFOD_URLS");
	g_auto(GStrv) words = g_strsplit(variable ? variable : "", " ", -1);
	size_t named = 0;
	bool usual_is_named = false;
	g_autofree char *running = NULL;
	for (char **word = words; *word; word++) {
		if (!**word || g_str_has_prefix(*word, "ima:"))
			continue;
		named++;
		g_autoptr(UpstreamSpec) server = settings_parse_upstream(*word, "DEBUGINFOD_URLS", NULL);
		usual_is_named |= server && same_url(server, usual);
		if (server && look_for_proxy(doctor, server, true) && !running)
			running = g_strdup(server->url);
	}

	if (running && named == 1) {
		say(doctor, FINDING_OK, "DEBUGINFOD_URLS names it alone");
	} else if (running) {
		say(doctor, FINDING_FAULT,
		    "DEBUGINFOD_URLS names other servers too, so every miss waits for the slowest");
		advise("make them upstreams of the proxy, then: export DEBUGINFOD_URLS=%s", running);
	} else if (!usual_is_named && look_for_proxy(doctor, usual, false)) {
		say(doctor, FINDING_FAULT, "DEBUGINFOD_URLS %s, so gdb and perf do not use the proxy",
		    named ? "does not name it" : "is empty or unset");
		advise("export DEBUGINFOD_URLS=%s", usual->url);
	}
}

typedef struct {
	const UpstreamSpec *upstream;
	pthread_t thread;
	bool is_threaded;
	double seconds;
	GError *error;
} Probe;

static void *run_probe(void *data)
{
	Probe *probe = data;
	fetch_probe(probe->upstream, &probe->seconds, &probe->error);
	return NULL;
}

static void report_probe(Doctor *doctor, const Probe *probe)
{
	const UpstreamSpec *upstream = probe->upstream;
	if (!probe->error) {
		say(doctor, FINDING_OK, "%s (%s) answers in %.0f ms", upstream->url, upstream->origin,
		    1000 * probe->seconds);
		return;
	}
	say(doctor, upstream->optional ? FINDING_NOTE : FINDING_FAULT, "%s (%s%s) does not answer: %s",
	    upstream->url, upstream->origin, upstream->optional ? ", optional" : "",
	    probe->error->message);
	if (upstream->optional)
		return;
	g_autofree char *path = settings_user_config_path();
	advise("check the URL, the network and any token; remove it from %s if it is gone",
	       upstream->origin);
	advise("if it is only sometimes in reach, add the lines '[%s]' and 'optional = yes' to %s",
	       upstream->url, path);
	if (!doctor->failing_upstream)
		doctor->failing_upstream = g_strdup(upstream->url);
}

static bool is_not_own_proxy(const UpstreamSpec *upstream, void *proxies)
{
	return !upstream->inherited ||
	       !g_ptr_array_find_with_equal_func(proxies, upstream, same_url, NULL);
}

static void check_upstreams(Doctor *doctor)
{
	heading("Upstreams");
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) upstreams =
	    settings_upstreams(doctor->settings, is_not_own_proxy, doctor->proxies, &error);
	if (!upstreams) {
		say(doctor, FINDING_FAULT, "%s", error->message);
		return;
	}
	if (upstreams->len == 0) {
		g_autofree char *note = settings_no_upstream_note();
		say(doctor, FINDING_NOTE, "%s", note);
	}
	/* All at once, since a silent server takes seconds. */
	bool is_offline = doctor->settings->is_offline;
	g_autofree Probe *probes = g_new0(Probe, upstreams->len);
	for (size_t i = 0; i < upstreams->len; i++) {
		probes[i].upstream = upstreams->pdata[i];
		probes[i].is_threaded =
		    !is_offline && pthread_create(&probes[i].thread, NULL, run_probe, &probes[i]) == 0;
	}
	for (Probe *probe = probes; upstreams->len > 0 && probe < probes + upstreams->len; probe++) {
		if (is_offline) {
			say(doctor, FINDING_NOTE, "%s (%s) is not asked while offline", probe->upstream->url,
			    probe->upstream->origin);
			continue;
		}
		if (probe->is_threaded)
			pthread_join(probe->thread, NULL);
		else
			run_probe(probe);
		report_probe(doctor, probe);
		g_clear_error(&probe->error);
	}
}

/* NULL if the program is not installed. */
static char *output_of(const char *command_line)
{
	char *output = NULL;
	g_autofree char *errors = NULL;
	g_spawn_command_line_sync(command_line, &output, &errors, NULL, NULL);
	return output;
}

static void check_perf(Doctor *doctor)
{
	g_autofree char *options = output_of("perf version --build-options");
	if (!options) {
		say(doctor, FINDING_NOTE, "perf is not installed");
	} else if (g_regex_match_simple("debuginfod: *\\[ *on", options, 0, 0)) {
		say(doctor, FINDING_OK,
		    "perf has debuginfod built in, though `perf report` does not use it");
		advise("dbgprefetch perf.data gives it the symbols");
	} else {
		say(doctor, FINDING_NOTE, "this perf is built without debuginfod, so it fetches nothing");
		advise("dbgprefetch perf.data gives it the symbols");
	}
}

static void check_gdb(Doctor *doctor)
{
	g_autofree char *answer = output_of("gdb -batch -ex 'show debuginfod enabled'");
	/* gdb reads only the first of these that exists. */
	g_autofree char *modern = g_build_filename(g_get_user_config_dir(), "gdb", "gdbinit", NULL);
	g_autofree char *file =
	    g_file_test(modern, G_FILE_TEST_EXISTS) ? g_shell_quote(modern) : g_strdup("~/.gdbinit");
	if (!answer) {
		say(doctor, FINDING_NOTE, "gdb is not installed");
	} else if (strstr(answer, "\"on\"")) {
		say(doctor, FINDING_OK, "gdb has debuginfod enabled");
	} else if (strstr(answer, "\"ask\"") || strstr(answer, "\"off\"")) {
		say(doctor, FINDING_NOTE, "gdb %s",
		    strstr(answer, "\"ask\"") ? "asks before using debuginfod, and in batch mode declines"
		                              : "has debuginfod switched off");
		advise("echo 'set debuginfod enabled on' >> %s", file);
	} else {
		say(doctor, FINDING_NOTE,
		    "this gdb has no debuginfod setting: it needs version 12 or later");
	}
}

static void explain_too_large(Doctor *doctor)
{
	const char *limit = g_getenv("DEBUGINFOD_MAXSIZE");
	if (limit && g_ascii_strtoll(limit, NULL, 10) > 0) {
		say(doctor, FINDING_NOTE,
		    "gdb says \"File too large\" for files over DEBUGINFOD_MAXSIZE, %s bytes", limit);
		advise("unset DEBUGINFOD_MAXSIZE");
	}
	say(doctor, FINDING_NOTE,
	    "\"File too large\" from gdb is the proxy's \"unknown for now\" (status 406): an upstream "
	    "failed, and no miss is remembered");
	if (doctor->failing_upstream)
		advise("expect it while %s fails: mend that one, or mark it optional",
		       doctor->failing_upstream);
}

int run_doctor(const Invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(UpstreamSpec) usual = settings_parse_upstream(
	    invocation->proxy ? invocation->proxy : USUAL_PROXY, "--proxy", &error);
	if (!usual)
		return command_fail(error);
	g_autoptr(GPtrArray) proxies =
	    g_ptr_array_new_with_free_func((GDestroyNotify)upstream_spec_free);
	Doctor doctor = {.settings = invocation->settings, .proxies = proxies};
	check_settings(&doctor);
	check_proxy(&doctor, usual);
	check_upstreams(&doctor);
	heading("Clients");
	check_perf(&doctor);
	check_gdb(&doctor);
	explain_too_large(&doctor);
	print_line("%s.", doctor.faults ? count_phrase(doctor.faults, "fault").text : "No faults");
	g_free(doctor.failing_upstream);
	return doctor.faults ? EXIT_FAILURE : EXIT_SUCCESS;
}
