#include "base/text.h"
#include "cli/cache/commands.h"

#include <inttypes.h>
#include <stdio.h>

Phrase size_phrase(uint64_t bytes)
{
	g_autofree char *formatted = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
	g_autoptr(GString) text = g_string_new(formatted);
	g_string_replace(text, "\u00a0", " ", 0);
	Phrase phrase;
	g_strlcpy(phrase.text, text->str, sizeof phrase.text);
	return phrase;
}

Phrase count_phrase(uint64_t count, const char *noun)
{
	Phrase phrase;
	g_snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 " %s%s", count, noun,
	           count == 1                    ? ""
	           : g_str_has_suffix(noun, "s") ? "es"
	                                         : "s");
	return phrase;
}

void print_line(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *printable = text_printable(text);
	puts(printable);
}

json_t *json_text(const char *text)
{
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
	return valid ? json_string(valid) : json_null();
}
