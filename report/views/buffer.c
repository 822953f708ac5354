#include "report/views/buffer.h"

#include "base/text.h"

#include <jansson.h>
#include <math.h>

void buffer_printf(Buffer *buffer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	buffer_add(buffer, text);
}

static void add_aligned(Buffer *buffer, const char *start, const char *end, int width, char pad)
{
	buffer_fill(buffer, pad, width - (end - start));
	buffer_add_bytes(buffer, start, end - start);
}

/* Writes backward from `end`, and returns the first digit. */
static inline char *format_digits(char *end, uint64_t value, unsigned base)
{
	do
		*--end = "0123456789abcdef"[value % base];
	while (value /= base);
	return end;
}

void buffer_add_unsigned(Buffer *buffer, uint64_t value, int width, char pad)
{
	char digits[24], *end = digits + sizeof digits;
	add_aligned(buffer, format_digits(end, value, 10), end, width, pad);
}

void buffer_add_signed(Buffer *buffer, int64_t value, int width)
{
	char digits[24], *end = digits + sizeof digits;
	char *start = format_digits(end, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
	if (value < 0)
		*--start = '-';
	add_aligned(buffer, start, end, width, ' ');
}

void buffer_add_hex(Buffer *buffer, uint64_t value, int width, char pad)
{
	char digits[16], *end = digits + sizeof digits;
	add_aligned(buffer, format_digits(end, value, 16), end, width, pad);
}

void buffer_add_percent(Buffer *buffer, double percent, int width)
{
	/* The wider type keeps the product exact, so that ties round as printf rounds them. */
	uint64_t hundredths = llrintl(MIN(percent, 1e9) * 100.0L);
	char digits[32], *end = digits + sizeof digits;
	end[-1] = '%';
	format_digits(end - 1, 100 + hundredths % 100, 10)[0] = '.';
	add_aligned(buffer, format_digits(end - 4, hundredths / 100, 10), end, width, ' ');
}

static size_t plain_length(const char *text)
{
	const char *end = text;
	while (*end >= ' ' && *end <= '~')
		end++;
	return end - text;
}

void buffer_add_printable(Buffer *buffer, const char *text)
{
	size_t plain = plain_length(text);
	buffer_add_bytes(buffer, text, plain);
	if (text[plain]) {
		g_autofree char *rest = text_printable(text + plain);
		buffer_add(buffer, rest);
	}
}

/* The length of "operator<<" and its like, whose brackets enclose nothing, or of "->"; else 0. */
static size_t operator_length(const char *text)
{
	if (text[0] == '-' && text[1] == '>')
		return 2;
	if (text[0] != 'o' || !g_str_has_prefix(text, "operator"))
		return 0;
	size_t word = strlen("operator");
	return word + strspn(text + word, "<>=-");
}

void buffer_add_shortened(Buffer *buffer, const char *name)
{
	g_autoptr(GString) kept = g_string_new(NULL);
	unsigned depth = 0;
	for (const char *at = name; *at;) {
		size_t length = operator_length(at);
		/* Rust's "<T as Trait>::method" opens with a bracket that follows no name. */
		bool opens = !length && *at == '<' && (depth || (at > name && !strchr("<:& ", at[-1])));
		if (opens && depth++ == 0)
			g_string_append(kept, "<…");
		else if (!length && *at == '>' && depth)
			depth--;
		length = MAX(length, 1);
		if (!depth)
			g_string_append_len(kept, at, length);
		at += length;
	}
	buffer_add_printable(buffer, depth ? name : kept->str);
}

static int add_dumped(const char *bytes, size_t size, void *buffer)
{
	buffer_add_bytes(buffer, bytes, size);
	return 0;
}

void buffer_add_json(Buffer *buffer, const char *text)
{
	if (!text) {
		buffer_add(buffer, "null");
	} else if (!text[plain_length(text)] && !strpbrk(text, "\"\\")) {
		buffer_add_char(buffer, '"');
		buffer_add(buffer, text);
		buffer_add_char(buffer, '"');
	} else {
		g_autofree char *valid = g_utf8_make_valid(text, -1);
		json_t *string = json_string(valid);
		json_dump_callback(string, add_dumped, buffer, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
		json_decref(string);
	}
}

size_t buffer_columns(const Buffer *buffer, Slice slice)
{
	size_t columns = 0;
	for (size_t i = 0; i < slice.size; i++) {
		const char *at = buffer->items + slice.offset + i;
		if ((unsigned char)*at < 0x80)
			columns++;
		else if ((unsigned char)*at >= 0xc0 && !g_unichar_iszerowidth(g_utf8_get_char(at)))
			columns += 1 + g_unichar_iswide(g_utf8_get_char(at));
	}
	return columns;
}
