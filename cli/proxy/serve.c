#include "cli/command.h"
#include "cli/proxy/commands.h"
#include "cli/proxy/service.h"

#include <signal.h>
#include <stdio.h>

enum {
	OPTION_PUBLIC = OPTION_FIRST_FREE
};

static void parse_options(Service *service, int argc, char **argv)
{
	static const struct option options[] = {
	    SERVICE_OPTIONS, {"public", no_argument, NULL, OPTION_PUBLIC}, {0}};
	for (int option; (option = getopt_long(argc, argv, SERVICE_LETTERS, options, NULL)) != -1;) {
		if (option == OPTION_PUBLIC)
			service->options.is_public = true;
		else if (!service_option(service, option, optarg))
			command_option_error(option, argv);
	}
	if (optind < argc)
		command_usage_error("unexpected '%s': 'run' or 'setup' comes before any option",
		                    argv[optind]);
}

static bool listen_safely(Service *service, GError **error)
{
	Listener *listener = &service->listener;
	if (!(listener_is_passed()
	          ? listener_inherit(listener, error)
	          : listener_open(listener, service->listen ?: LISTENER_DEFAULT, error)))
		return false;
	service->options.token = service->settings.listen_token.text;
	return listener_is_loopback(listener) || service->options.token || service->options.is_public ||
	       fail(error, DBG_ERROR_USAGE,
	            "other machines could read the whole cache: set a token (DBGPROXY_TOKEN, or "
	            "listen-token in the config), or say --public");
}

/* Blocks the signals that end the proxy, for sigwait, and those that should be failed writes. */
static sigset_t block_signals(void)
{
	sigset_t ending;
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	struct sigaction hangup;
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
		sigaddset(&ending, SIGHUP);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return ending;
}

int proxy_serve(int argc, char **argv)
{
	g_auto(Service) service = SERVICE_INIT;
	g_autoptr(GError) error = NULL;
	parse_options(&service, argc, argv);
	if (!settings_load(&service.settings, &error) || !listen_safely(&service, &error) ||
	    !service_prepare(&service, false, &error))
		return command_fail(error);
	sigset_t ending = block_signals();
	Server *server = server_start(&service.listener, &service.options, &error);
	if (!server)
		return command_fail(error);

	g_autofree char *url = listener_url(&service.listener);
	puts(url);
	int status = command_finish(EXIT_SUCCESS), received;
	if (status == EXIT_SUCCESS)
		sigwait(&ending, &received);
	uint64_t answers[ANSWER_KINDS];
	return server_stop(server, answers, &error) ? status : command_fail(error);
}
