#include "cli/addr2line/translate.h"

#include "base/text.h"
#include "symbols/demangle.h"

#include <inttypes.h>
#include <stdio.h>

static void append_number(GString *out, const char *before, uint32_t number, const char *after)
{
	char digits[11] = {0};
	char *first = digits + 10;
	do
		*--first = '0' + number % 10;
	while (number /= 10);
	g_string_append(g_string_append(g_string_append(out, before), first), after);
}

static bool is_mangled(const char *name)
{
	return g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R");
}

/* DWARF names a clone after its original, but outside C it often lacks the linker's name. */
static const char *outermost_name(const Layout *layout, const Resolution *resolution)
{
	const char *symbol = vector_last(&resolution->frames).name, *dwarf = resolution->dwarf_name;
	if (!dwarf || layout->for_perf)
		return symbol;
	bool is_linkers = is_mangled(dwarf) || !(is_mangled(symbol) || strpbrk(dwarf, ":."));
	return is_linkers ? dwarf : symbol;
}

static void append_name(const Layout *layout, const char *name, GString *out)
{
	g_autofree char *readable = name && layout->demangle ? demangle(name, true) : NULL;
	text_append_printable(out, readable ? readable : name ? name : "??");
	g_string_append(out, layout->pretty ? " at " : "\n");
}

static void append_position(const Layout *layout, const SourceFrame *frame, uint32_t discriminator,
                            GString *out)
{
	const char *file = frame->file ? frame->file : "??";
	const char *slash = layout->basenames ? strrchr(file, '/') : NULL;
	text_append_printable(out, slash ? slash + 1 : file);
	if (frame->line == 0)
		g_string_append(out, ":?");
	else
		append_number(out, ":", frame->line, "");
	if (frame->line != 0 && discriminator != 0)
		append_number(out, " (discriminator ", discriminator, ")");
	g_string_append_c(out, '\n');
}

static void append_frames(const Layout *layout, const Resolution *resolution, GString *out)
{
	const SourceFrame *frames = resolution->frames.items;
	size_t count = resolution->frames.count;
	for (size_t i = 0; i < (layout->inlines ? count : 1); i++) {
		if (i > 0 && layout->pretty)
			g_string_append(out, " (inlined by) ");
		if (layout->functions)
			append_name(layout, i + 1 < count ? frames[i].name : outermost_name(layout, resolution),
			            out);
		/* GNU addr2line repeats the innermost discriminator on every line. */
		append_position(layout, &frames[i], frames[0].discriminator, out);
	}
}

static bool resolve(Translator *translator, uint64_t offset)
{
	if (offset >= translator->size)
		return false;
	Resolution *resolution = &translator->resolution;
	object_resolve(translator->object, translator->base + offset, INDEX_FRAMES | INDEX_LINES,
	               resolution);
	/* perf has the symbol already, and would not recognize our spelling of a PLT stub's. */
	const char *name = translator->layout.for_perf ? resolution->dwarf_name
	                                               : vector_last(&resolution->frames).name;
	return name || resolution->frames.count > 1 || resolution->frames.items[0].file;
}

void translate(Translator *translator, const char *query, GString *out)
{
	const Layout *layout = &translator->layout;
	char *end;
	uint64_t offset = g_ascii_strtoull(query, &end, 16);
	if (layout->addresses) {
		char text[32];
		snprintf(text, sizeof text, "0x%0*" PRIx64 "%s", translator->address_digits, offset,
		         layout->pretty ? ": " : "\n");
		g_string_append(out, text);
	}
	if (end != query && resolve(translator, offset)) {
		append_frames(layout, &translator->resolution, out);
		return;
	}
	if (layout->functions)
		g_string_append(out, layout->pretty ? "?? " : "??\n");
	g_string_append(out, "??:0\n");
}
