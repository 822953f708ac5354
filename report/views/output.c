#include "report/views/output.h"

#include "base/file.h"

static const char *const STYLE_CODES[] = {
    [STYLE_PLAIN] = "\033[m",  [STYLE_FAINT] = "\033[2m", [STYLE_BOLD] = "\033[1m",
    [STYLE_WARM] = "\033[32m", [STYLE_HOT] = "\033[31m",
};

/* The length of the character, or of one of our own escape sequences, at the start of `line`. */
static size_t unit_length(const Buffer *buffer, Slice line)
{
	const char *text = buffer->items + line.offset;
	size_t length = g_utf8_next_char(text) - text;
	if (*text == '\033') {
		while (length < line.size && !g_ascii_isalpha(text[length - 1]))
			length++;
	}
	return MIN(length, line.size);
}

static void add_cut_line(Buffer *fitted, const Output *output, Slice line)
{
	const Buffer *buffer = &output->buffer;
	size_t columns = 0, cut = fitted->count;
	while (line.size) {
		Slice unit = {line.offset, unit_length(buffer, line)};
		if (buffer->items[unit.offset] != '\033')
			columns += buffer_columns(buffer, unit);
		if (columns > output->columns) {
			fitted->count = cut;
			buffer_add(fitted, "…");
			buffer_add(fitted, output->colour ? STYLE_CODES[STYLE_PLAIN] : "");
			return;
		}
		buffer_add_slice(fitted, buffer, unit);
		if (columns < output->columns)
			cut = fitted->count;
		line = (Slice){line.offset + unit.size, line.size - unit.size};
	}
}

static void fit_to_screen(Output *output)
{
	Buffer fitted = {0};
	const Buffer *buffer = &output->buffer;
	for (size_t start = 0; start < buffer->count;) {
		if (output->rows && output->rows_written == output->rows)
			break;
		const char *newline = memchr(buffer->items + start, '\n', buffer->count - start);
		Slice line = {start, (newline ? (size_t)(newline - buffer->items) : buffer->count) - start};
		add_cut_line(&fitted, output, line);
		buffer_fill(&fitted, '\n', newline != NULL);
		output->rows_written++;
		start += line.size + 1;
	}
	buffer_done(&output->buffer);
	output->buffer = fitted;
}

bool output_flush(Output *output)
{
	if (output->shortens || output->rows)
		fit_to_screen(output);
	if (output->before_writing && output->buffer.count) {
		output->before_writing(output);
		output->before_writing = NULL;
	}
	if (!output->failure && !file_write_all(output->fd, output->buffer.items, output->buffer.count))
		output->failure = errno;
	output->buffer.count = 0;
	return output_commit(output);
}

void output_style(Output *output, Style style)
{
	if (output->colour)
		buffer_add(&output->buffer, STYLE_CODES[style]);
}

void output_percent(Output *output, double percent, int width)
{
	output_style(output, percent >= 5 ? STYLE_HOT : percent >= 0.5 ? STYLE_WARM : STYLE_PLAIN);
	buffer_add_percent(&output->buffer, percent, width);
	output_style(output, STYLE_PLAIN);
}

void output_add_name(const Output *output, Buffer *buffer, const char *name)
{
	if (output->shortens)
		buffer_add_shortened(buffer, name);
	else
		buffer_add_printable(buffer, name);
}
