#include "base/text.h"

#include "base/file.h"

#include <fcntl.h>
#include <string.h>

static bool is_showable(gunichar character)
{
	return g_unichar_validate(character) && !g_unichar_iscntrl(character) &&
	       !(character >= 0x2028 && character <= 0x202e) &&
	       !(character >= 0x2066 && character <= 0x2069);
}

void text_append_printable(GString *out, const char *text)
{
	while (*text) {
		const char *end = text;
		while (*end >= ' ' && *end <= '~')
			end++;
		if (end == text && is_showable(g_utf8_get_char_validated(text, -1)))
			end = g_utf8_next_char(text);
		if (end == text)
			g_string_append_printf(out, "\\x%02x", (unsigned char)*end++);
		else
			g_string_append_len(out, text, end - text);
		text = end;
	}
}

char *text_printable(const char *text)
{
	GString *out = g_string_new(NULL);
	text_append_printable(out, text);
	return g_string_free(out, FALSE);
}

TextLines text_lines(char *text)
{
	return (TextLines){.rest = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text};
}

char *text_lines_next(TextLines *lines)
{
	while (*lines->rest) {
		char *line = lines->rest;
		char *end = line + strcspn(line, "\r\n");
		lines->rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
		lines->number++;
		while (end > line && g_ascii_isspace(end[-1]))
			end--;
		*end = '\0';
		while (g_ascii_isspace(*line))
			line++;
		if (*line && *line != '#')
			return line;
	}
	return NULL;
}

char *text_read_file(const char *path, size_t limit, GError **error)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	g_autoptr(GString) text = g_string_new(NULL);
	char block[65536];
	ssize_t size = -1;
	while (fd >= 0 && text->len <= limit &&
	       (size = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0)
		g_string_append_len(text, block, size);

	if (size < 0)
		error_set_from_errno(error, "cannot read %s", path);
	else if (text->len > limit)
		g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID, "%s is over the limit of %zu bytes", path,
		            limit);
	else if (strlen(text->str) != text->len)
		g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID,
		            "%s holds NUL bytes, as UTF-16 does: save it as UTF-8 text", path);
	else
		return g_string_free(g_steal_pointer(&text), FALSE);
	return NULL;
}
