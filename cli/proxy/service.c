#include "cli/proxy/service.h"

#include "base/parallel.h"
#include "cli/command.h"
#include "cli/proxy/commands.h"
#include "fetch/probe.h"

enum {
	DEFAULT_REDIRECT_SECONDS = 60,
	LOGGED_URL_MAX = 300,
	FAULTS_REMEMBERED = 16,
};

void service_done(Service *service)
{
	miss_log_free(service->options.misses);
	g_clear_pointer(&service->options.cache, cache_close);
	g_clear_pointer(&service->upstreams, g_ptr_array_unref);
	listener_done(&service->listener);
	settings_done(&service->settings);
}

bool service_option(Service *service, int option, const char *argument)
{
	if (option == 'h')
		command_show_help(proxy_help);
	else if (option == OPTION_VERSION)
		command_show_version();
	else if (option == 'v')
		service->options.logs_all = true;
	else if (option == OPTION_LISTEN)
		service->listen = argument;
	else if (option == OPTION_MISSES)
		service->misses = argument;
	else if (option == OPTION_REDIRECT_AFTER)
		service->redirect_after = argument;
	else
		return settings_option(&service->settings, option, argument);
	return true;
}

typedef struct {
	const Listener *listener;
	bool skips_stopped;
} Choice;

static bool is_usable(const UpstreamSpec *upstream, void *data)
{
	const Choice *choice = data;
	return !listener_is_named_by(choice->listener, upstream->url) &&
	       !(choice->skips_stopped && upstream->inherited && fetch_is_stopped_proxy(upstream));
}

static bool choose_upstreams(Service *service, bool skips_stopped, GError **error)
{
	if (service->settings.is_offline)
		return true;
	Choice choice = {&service->listener, skips_stopped};
	service->options.upstreams = service->upstreams =
	    settings_upstreams(&service->settings, is_usable, &choice, error);
	if (service->upstreams && service->upstreams->len == 0) {
		g_autofree char *note = settings_no_upstream_note();
		command_note("%s", note);
	}
	return service->upstreams;
}

static bool was_printed_lately(const char *why)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct {
		guint hash;
		int64_t until;
	} printed[FAULTS_REMEMBERED];
	/* Numbers such as timings differ between reports of one fault. */
	guint hash = 0;
	for (; *why; why++)
		hash = g_ascii_isdigit(*why) ? hash : hash * 33 + *why;
	int64_t now = g_get_monotonic_time();
	LOCK_SCOPE(&lock);
	size_t oldest = 0;
	for (size_t i = 0; i < FAULTS_REMEMBERED; i++) {
		if (printed[i].hash == hash && now < printed[i].until)
			return true;
		if (printed[i].until < printed[oldest].until)
			oldest = i;
	}
	printed[oldest].hash = hash;
	printed[oldest].until = now + G_TIME_SPAN_MINUTE;
	return false;
}

static void log_every(Answer answer, const char *url, const char *why)
{
	command_note("%s %.*s%s%s", answer_name(answer), LOGGED_URL_MAX, url, why ? ": " : "",
	             why ?: "");
}

static void log_faults(Answer answer, const char *url, const char *why)
{
	if (!was_printed_lately(why))
		log_every(answer, url, why);
}

bool service_prepare(Service *service, bool skips_stopped, GError **error)
{
	ServerOptions *options = &service->options;
	guint64 seconds = DEFAULT_REDIRECT_SECONDS;
	if (service->redirect_after &&
	    !g_ascii_string_to_unsigned(service->redirect_after, 10, 1, 3600, &seconds, NULL))
		return fail(error, DBG_ERROR_USAGE, "--redirect-after takes 1 to 3600 seconds");
	options->redirect_seconds = seconds;
	options->log = options->logs_all ? log_every : log_faults;
	options->cache_folder = service->settings.cache.text;
	options->cache = settings_open_cache(&service->settings, error);
	if (!options->cache || !choose_upstreams(service, skips_stopped, error))
		return false;
	if (service->misses)
		options->misses = miss_log_open(service->misses, error);
	return !service->misses || options->misses;
}
