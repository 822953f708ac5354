#include "cli/command.h"
#include "cli/proxy/addr2line_shim.h"
#include "cli/proxy/commands.h"
#include "cli/proxy/perf_command.h"
#include "cli/proxy/perf_symbols.h"
#include "cli/proxy/service.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* As env(1) has them. */
enum {
	EXIT_OUR_FAULT = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

enum {
	OPTION_ADDR2LINE = OPTION_FIRST_FREE,
	OPTION_NO_ADDR2LINE,
};

typedef struct {
	Service service;
	char **command;
	bool uses_shim, shim_was_asked_for;
	char *scratch; /* a private folder */
	char **environment;
	sigset_t awaited, original_mask, ignored;
	sigset_t ending; /* those that end the run, if they come before the command has started */
	GPid child;
	int fatal_signal; /* that ended the child, or the run */
} Run;

static int remove_one(const char *path, G_GNUC_UNUSED const struct stat *status,
                      G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *place)
{
	remove(path);
	return 0;
}

static void run_done(Run *run)
{
	if (run->scratch)
		nftw(run->scratch, remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	g_free(run->scratch);
	g_strfreev(run->environment);
	service_done(&run->service);
}

static bool parse_options(Run *run, int argc, char **argv, GError **error)
{
	static const struct option options[] = {
	    SERVICE_OPTIONS,
	    {"addr2line", no_argument, NULL, OPTION_ADDR2LINE},
	    {"no-addr2line", no_argument, NULL, OPTION_NO_ADDR2LINE},
	    {0}};
	int wish = 0;
	for (int option; (option = getopt_long(argc, argv, SERVICE_LETTERS, options, NULL)) != -1;) {
		if (option == OPTION_ADDR2LINE || option == OPTION_NO_ADDR2LINE)
			wish = option;
		else if (!service_option(&run->service, option, optarg))
			return fail(error, DBG_ERROR_USAGE, "%s %s: see 'dbgproxy --help'", argv[optind - 1],
			            option == ':' ? "needs a value" : "is not an option of 'run'");
	}
	if (optind == argc)
		return fail(error, DBG_ERROR_USAGE, "name a command: dbgproxy run [OPTIONS] -- COMMAND...");
	run->command = argv + optind;
	run->shim_was_asked_for = wish == OPTION_ADDR2LINE;
	run->uses_shim = wish ? run->shim_was_asked_for : perf_command_reads_symbols(run->command);
	return true;
}

static void set_variable(Run *run, const char *name, const char *value)
{
	run->environment = g_environ_setenv(run->environment, name, value, TRUE);
}

/* libdebuginfod would send even a loopback request to a web proxy. */
static void exempt_from_web_proxy(Run *run, const char *url)
{
	const char *exempt = g_getenv("no_proxy") ?: g_getenv("NO_PROXY") ?: "";
	if (!(g_getenv("http_proxy") || g_getenv("all_proxy") || g_getenv("ALL_PROXY")) ||
	    g_str_equal(exempt, "*"))
		return;
	g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
	g_autofree char *list = g_strconcat(exempt, *exempt ? "," : "", g_uri_get_host(uri), NULL);
	set_variable(run, "no_proxy", list);
}

static bool install_shim(Run *run, GError **error)
{
	const char *recording = perf_command_recording(run->command);
	g_autofree char *view = g_build_filename(run->scratch, "buildid", NULL);
	bool has_view =
	    recording && perf_symbols_prepare(recording, view, &run->service.options, &run->ending);
	const ShimOptions options = {.folder = run->scratch,
	                             .perf_cache = has_view ? view : NULL,
	                             .replaces_libdw = has_view || run->shim_was_asked_for};
	return addr2line_shim_install(&options, &run->environment, error);
}

static bool prepare_environment(Run *run, GError **error)
{
	run->scratch = g_dir_make_tmp("dbgproxy-run-XXXXXX", error);
	if (!run->scratch)
		return false;
	g_autofree char *url = listener_url(&run->service.listener);
	g_autofree char *client_cache = g_build_filename(run->scratch, "client", NULL);
	if (mkdir(client_cache, 0700) != 0)
		return fail_errno(error, "cannot make %s", client_cache);
	run->environment = g_get_environ();
	set_variable(run, "DEBUGINFOD_URLS", url);
	set_variable(run, "DEBUGINFOD_CACHE_PATH", client_cache);
	set_variable(run, "DBGPROXY_CACHE", run->service.options.cache_folder);
	exempt_from_web_proxy(run, url);
	return !run->uses_shim || install_shim(run, error);
}

static bool prepare(Run *run, GError **error)
{
	Service *service = &run->service;
	if (!settings_load(&service->settings, error) ||
	    !listener_open(&service->listener, service->listen ?: "127.0.0.1:0", error))
		return false;
	if (!listener_is_loopback(&service->listener))
		return fail(error, DBG_ERROR_USAGE, "'run' listens only on loopback");
	return service_prepare(service, true, error) && prepare_environment(run, error);
}

static void block_signals(Run *run)
{
	static const int awaited[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
	                              SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
	sigemptyset(&run->awaited);
	for (size_t i = 0; i < G_N_ELEMENTS(awaited); i++)
		sigaddset(&run->awaited, awaited[i]);
	sigemptyset(&run->ignored);
	sigemptyset(&run->ending);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&run->ignored, number);
		else if (number != SIGCHLD && sigismember(&run->awaited, number) == 1)
			sigaddset(&run->ending, number);
	}
	sigset_t blocked = run->awaited;
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, &run->original_mask);
	signal(SIGCHLD, SIG_DFL); /* were it ignored, the child's status would be lost */
}

/* g_spawn has just reset some that were ignored, as SIGHUP is under nohup. */
static void restore_signals(void *data)
{
	const Run *run = data;
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&run->ignored, number) == 1)
			signal(number, SIG_IGN);
	}
	sigprocmask(SIG_SETMASK, &run->original_mask, NULL);
}

static bool spawn(Run *run, GError **error)
{
	/* perf puts the folder in its argv[0], which holds the usual addr2line, first on its PATH. */
	const char *program = run->command[0], *slash = strrchr(program, '/');
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_strv_builder_add_many(builder, program, run->uses_shim && slash ? slash + 1 : program, NULL);
	g_strv_builder_addv(builder, (const char **)run->command + 1);
	g_auto(GStrv) words = g_strv_builder_end(builder);
	GSpawnFlags flags = G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_SEARCH_PATH_FROM_ENVP |
	                    G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_LEAVE_DESCRIPTORS_OPEN |
	                    G_SPAWN_DO_NOT_REAP_CHILD;
	return g_spawn_async(NULL, words, run->environment, flags, restore_signals, run, &run->child,
	                     error);
}

static int await_child(Run *run)
{
	int status = 0;
	for (siginfo_t info; waitpid(run->child, &status, WNOHANG) == 0;) {
		int received = sigwaitinfo(&run->awaited, &info);
		/* The terminal sends Ctrl-C and Ctrl-\ to the child too. */
		if (received > 0 && received != SIGCHLD &&
		    (info.si_code != SI_KERNEL || received == SIGHUP))
			kill(run->child, received);
	}
	run->fatal_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	return run->fatal_signal ? 128 + run->fatal_signal : WEXITSTATUS(status);
}

static void print_counts(const uint64_t answers[ANSWER_KINDS])
{
	uint64_t total = 0;
	for (Answer answer = 0; answer < ANSWER_KINDS; answer++)
		total += answers[answer];
	command_note("%" PRIu64 " lookup%s: %" PRIu64 " cached, %" PRIu64 " fetched, %" PRIu64
	             " absent, %" PRIu64 " JIT, %" PRIu64 " failed",
	             total, total == 1 ? "" : "s", answers[ANSWER_HIT], answers[ANSWER_FETCHED],
	             answers[ANSWER_ABSENT], answers[ANSWER_JIT],
	             answers[ANSWER_UNKNOWN] + answers[ANSWER_REFUSED]);
}

static int run_command(Run *run, int argc, char **argv, GError **error)
{
	block_signals(run);
	if (!parse_options(run, argc, argv, error) || !prepare(run, error))
		return EXIT_OUR_FAULT;
	int early = sigtimedwait(&run->ending, NULL, &(struct timespec){0});
	if (early > 0) {
		run->fatal_signal = early;
		return 128 + early;
	}
	/* The child comes first, so that it inherits none of the server's descriptors or limits. Its
	 * requests wait in the listener's queue meanwhile. */
	if (!spawn(run, error))
		return g_error_matches(*error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT) ? EXIT_NOT_FOUND
		                                                                   : EXIT_CANNOT_RUN;
	Server *server = server_start(&run->service.listener, &run->service.options, error);
	if (!server) {
		kill(run->child, SIGTERM);
		return EXIT_OUR_FAULT;
	}
	int status = await_child(run);
	uint64_t answers[ANSWER_KINDS];
	bool is_complete = server_stop(server, answers, error);
	print_counts(answers);
	return is_complete || status ? status : EXIT_OUR_FAULT;
}

/* A shell stops its script only if a command has really died of Ctrl-C. */
static void die_of(int fatal_signal)
{
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, fatal_signal);
	prctl(PR_SET_DUMPABLE, 0);
	signal(fatal_signal, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(fatal_signal);
}

int proxy_run(int argc, char **argv)
{
	Run run = {.service = SERVICE_INIT};
	g_autoptr(GError) error = NULL;
	int status = run_command(&run, argc, argv, &error);
	if (error)
		command_note("%s", error->message);
	run_done(&run);
	if (run.fatal_signal)
		die_of(run.fatal_signal);
	return status;
}
