#include "cli/progress.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"

#include <signal.h>
#include <sys/ioctl.h>

#define ERASE_LINE "\r\033[K"

enum {
	DELAY_MS = 400,
	FRAME_MS = 100,
	BAR_WIDTH = 20,
	DEFAULT_COLUMNS = 80,
};

static struct {
	pthread_mutex_t lock; /* guards what follows */
	pthread_cond_t stopped;
	char *text; /* NULL while there is no line */
	uint64_t done, total;

	pthread_t painter;
	bool has_painter;
} line = {.lock = PTHREAD_MUTEX_INITIALIZER, .stopped = PTHREAD_COND_INITIALIZER};

static bool is_capable_terminal(int fd)
{
	return isatty(fd) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool terminal_takes_colour(int fd)
{
	const char *refusal = g_getenv("NO_COLOR");
	return is_capable_terminal(fd) && !(refusal && *refusal);
}

bool progress_is_wanted(void)
{
	static int wanted = -1;
	if (wanted < 0)
		wanted = is_capable_terminal(STDERR_FILENO);
	return wanted;
}

/* A line that wrapped could not be erased. */
static void cut_to_width(GString *text)
{
	struct winsize size;
	int left =
	    ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_COLUMNS;
	const char *at = text->str;
	for (; *at && (left -= 1 + g_unichar_iswide(g_utf8_get_char(at))) > 0;)
		at = g_utf8_next_char(at);
	g_string_truncate(text, at - text->str);
}

static void paint(unsigned frame)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_string_append_printf(text, "%c ", "|/-\\"[frame % 4]);
	if (line.total) {
		double share = MIN((double)line.done / (double)line.total, 1);
		for (int i = 0; i < BAR_WIDTH; i++)
			g_string_append_c(text, i + 1 <= share * BAR_WIDTH ? '#' : '.');
		g_string_append_printf(text, " %3d%% ", (int)(100 * share));
	}
	size_t gauge_size = text->len;
	text_append_printable(text, line.text);
	cut_to_width(text);
	if (terminal_takes_colour(STDERR_FILENO)) {
		g_string_insert(text, (gssize)MIN(gauge_size, text->len), "\033[0m");
		g_string_prepend(text, "\033[36m");
	}
	g_string_prepend(text, ERASE_LINE);
	file_write_all(STDERR_FILENO, text->str, text->len);
}

/* False once the line has been stopped. */
static bool pause_for(long milliseconds)
{
	int64_t at = g_get_monotonic_time() + milliseconds * 1000;
	struct timespec deadline = {at / G_USEC_PER_SEC, at % G_USEC_PER_SEC * 1000};
	while (line.text &&
	       pthread_cond_clockwait(&line.stopped, &line.lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	return line.text;
}

static void *keep_painting(void *unused G_GNUC_UNUSED)
{
	LOCK_SCOPE(&line.lock);
	unsigned frames = 0;
	for (long pause = DELAY_MS; pause_for(pause); pause = FRAME_MS) {
		/* A job in the background must not write over the shell's prompt. */
		pid_t foreground = tcgetpgrp(STDERR_FILENO);
		if (foreground <= 0 || foreground == getpgrp())
			paint(frames++);
	}
	if (frames)
		file_write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
	return NULL;
}

static void start_painter(void)
{
	sigset_t all, previous;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	line.has_painter = pthread_create(&line.painter, NULL, keep_painting, NULL) == 0;
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* Takes the text. */
static void set_line(char *text, uint64_t done, uint64_t total)
{
	LOCK_SCOPE(&line.lock);
	g_free(line.text);
	line.text = text;
	line.done = done;
	line.total = total;
	if (!text)
		pthread_cond_signal(&line.stopped);
}

void progress_show(uint64_t done, uint64_t total, const char *format, ...)
{
	if (!progress_is_wanted())
		return;
	va_list arguments;
	va_start(arguments, format);
	set_line(g_strdup_vprintf(format, arguments), done, total);
	va_end(arguments);
	if (!line.has_painter)
		start_painter();
}

void progress_stop(void)
{
	set_line(NULL, 0, 0);
	if (line.has_painter)
		pthread_join(line.painter, NULL);
	line.has_painter = false;
}
