#include "cli/report/destination.h"

#include "base/file.h"
#include "cli/output_file.h"
#include "cli/progress.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

static bool is_same_file(const struct stat *status, const char *input)
{
	struct stat other;
	bool known = (strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &other) : stat(input, &other)) == 0;
	return known && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

static bool open_file(Destination *destination, const Arguments *arguments, GError **error)
{
	const char *path = destination->name = arguments->output_path;
	struct stat status;
	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	    is_same_file(&status, arguments->input))
		return fail(error, DBG_ERROR_USAGE, "%s is the recording: give -o another file", path);
	destination->output.fd = output_file_open(path, 0666, error);
	return destination->output.fd >= 0;
}

static struct winsize terminal_size(void)
{
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_col || !size.ws_row)
		return (struct winsize){.ws_row = 24, .ws_col = 80};
	return size;
}

static const char *choose_pager(void)
{
	const char *pager = g_getenv("PAGER");
	if (pager)
		return *pager ? pager : NULL;
	g_autofree char *less = g_find_program_in_path("less");
	return less ? "less" : NULL;
}

static void open_terminal(Destination *destination, const Arguments *arguments)
{
	bool is_dumb = g_strcmp0(g_getenv("TERM"), "dumb") == 0;
	destination->is_terminal = true;
	if (!arguments->no_pager && !arguments->live && !is_dumb)
		destination->pager = choose_pager();
	if (arguments->format == &FORMAT_REPORT || arguments->format == &FORMAT_ANNOTATE) {
		destination->output.colour = terminal_takes_colour(STDOUT_FILENO);
		destination->output.columns = terminal_size().ws_col;
		destination->output.shortens = !arguments->full_names;
	}
}

/* The pager starts with the first bytes, which leaves the terminal free for progress until then. */
static void take_terminal(Output *output)
{
	Destination *destination = (Destination *)output;
	progress_stop();
	const char *argv[] = {"/bin/sh", "-c", destination->pager, NULL};
	if (!argv[2])
		return;
	/* Quit if it fits on one screen, pass colours, and leave the text on the screen. */
	g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LESS", "FRX", FALSE);
	const char *less = g_environ_getenv(environment, "LESS");
	g_autofree char *with_colours = g_strconcat("-R ", less, NULL);
	environment = g_environ_setenv(environment, "LESS", with_colours, TRUE);
	/* Ctrl-C is then the pager's, which must not be left behind on the terminal. */
	if (g_spawn_async_with_pipes(NULL, (char **)argv, environment, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
	                             NULL, &destination->pager_pid, &output->fd, NULL, NULL, NULL))
		signal(SIGINT, SIG_IGN);
}

bool destination_open(Destination *destination, const Arguments *arguments, GError **error)
{
	*destination = (Destination){.output.fd = STDOUT_FILENO, .name = "standard output"};
	/* Both become errors of write(). */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (arguments->output_path && !open_file(destination, arguments, error))
		return false;
	if (!arguments->output_path && isatty(STDOUT_FILENO))
		open_terminal(destination, arguments);
	/* Whatever reads a pipe may well draw on the terminal too. */
	struct stat status;
	destination->is_file = fstat(destination->output.fd, &status) == 0 &&
	                       !S_ISFIFO(status.st_mode) && !isatty(destination->output.fd);
	if (!destination->is_file)
		destination->output.before_writing = take_terminal;
	return true;
}

void destination_begin_screen(Destination *destination)
{
	if (!destination->is_terminal)
		return;
	Output *output = &destination->output;
	struct winsize size = terminal_size();
	output->columns = size.ws_col;
	output->rows = MAX(size.ws_row - 1, 1);
	output->rows_written = 0;
	buffer_add(&output->buffer, "\033[H\033[J");
}

bool destination_commit(Destination *destination, GError **error)
{
	Output *output = &destination->output;
	output_flush(output);
	if (destination->is_file && !output->failure && !output_file_commit(output->fd, false))
		output->failure = errno;
	errno = output->failure;
	return !errno || errno == EPIPE || fail_errno(error, "cannot write to %s", destination->name);
}

void destination_close(Destination *destination)
{
	progress_stop();
	buffer_done(&destination->output.buffer);
	if (destination->output.fd > STDERR_FILENO)
		fd_close(&destination->output.fd);
	if (destination->pager_pid)
		TEMP_FAILURE_RETRY(waitpid(destination->pager_pid, NULL, 0));
	destination->pager_pid = 0;
	output_file_abandon();
}
