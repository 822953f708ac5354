#include "symbols/symbol_list.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "symbols/symbol_table.h"

#include <stdio.h>

enum {
	MAX_LIST_SIZE = 1 << 30,
	PAGE = 4096
};

/* Reads a hexadecimal field and the blanks after it. */
static bool take_hex(char **text, uint64_t *value)
{
	char *at = *text;
	if (at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
		at += 2;
	const char *start = at;
	for (*value = 0; g_ascii_isxdigit(*at); at++)
		*value = *value << 4 | ((*at & 15) + (*at > '9' ? 9 : 0));
	if (at == start || at - start > 16 || (*at != ' ' && *at != '\t'))
		return false;
	*text = at + strspn(at, " \t");
	return true;
}

typedef struct {
	uint64_t address;
	char type;
	const char *name, *module; /* the module, in brackets, is NULL for the kernel's own */
} KernelLine;

static bool parse_kernel_line(char *text, KernelLine *line)
{
	if (!take_hex(&text, &line->address) || !text[0] || !g_ascii_isspace(text[1]))
		return false;
	line->type = text[0];
	line->name = text += 1 + strspn(text + 1, " \t");
	text += strcspn(text, " \t\r\n");
	line->module = strchr(text, '[');
	*text = '\0';
	return line->name[0] != '\0';
}

/* The kernel takes 70 ms to print its list, so its own index and all the modules' share one read.
 * Only the modules' lines, which come last, are kept beyond that. */
static char *read_kallsyms(const char *path, bool for_module, GError **error)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static char *whole, *of_modules;
	if (strcmp(path, PROC_KALLSYMS) != 0)
		return text_read_file(path, MAX_LIST_SIZE, error);
	LOCK_SCOPE(&lock);
	if (!(for_module ? of_modules : whole))
		whole = text_read_file(path, MAX_LIST_SIZE, error);
	if (whole && !of_modules) {
		const char *newline = memrchr(whole, '\n', strcspn(whole, "["));
		of_modules = g_strdup(newline ? newline + 1 : whole);
	}
	return for_module ? g_strdup(of_modules) : g_steal_pointer(&whole);
}

static bool report_bad_line(const char *path, unsigned number, const char *form, GError **error)
{
	return number == 0 || fail(error, DBG_ERROR_INVALID, "%s:%u is not \"%s\", and was skipped",
	                           path, number, form);
}

bool kallsyms_index(const char *path, const char *module, uint64_t load_address, Index *index,
                    GError **error)
{
	g_auto(SymbolTable) table = {.text = read_kallsyms(path, module, error)};
	if (!table.text)
		return false;
	uint64_t lowest = UINT64_MAX, highest = 0;
	unsigned bad_line = 0;
	TextLines lines = text_lines(table.text);
	for (char *raw; (raw = text_lines_next(&lines));) {
		KernelLine line;
		if (!parse_kernel_line(raw, &line)) {
			bad_line = bad_line ? bad_line : lines.number;
		} else if (strchr("tTwW", line.type) && g_strcmp0(line.module, module) == 0 &&
		           line.name[0] != '$') {
			Binding binding = line.type == 'T'   ? BINDING_GLOBAL
			                  : line.type == 't' ? BINDING_LOCAL
			                                     : BINDING_WEAK;
			vector_push(&table.symbols, (Symbol){.start = line.address - load_address,
			                                     .name = line.name,
			                                     .binding = binding});
			lowest = MIN(lowest, line.address - load_address);
			highest = MAX(highest, line.address - load_address);
		}
	}
	if (module && lowest >= PAGE)
		return fail(error, DBG_ERROR_ABSENT, "%s does not have it loaded where it was", path);
	/* The list has no sizes, so the last symbol's is a guess. */
	for (size_t i = 0; i < table.symbols.count; i++)
		table.symbols.items[i].limit = (highest | (PAGE - 1)) + 1 + PAGE;
	symbol_table_index(&table, index);
	return report_bad_line(path, bad_line, "ADDRESS TYPE NAME", error);
}

char *kallsyms_module_name(const char *path)
{
	g_autofree char *base = g_path_get_basename(path);
	char *name = base + (base[0] == '[');
	name[strcspn(name, ".]")] = '\0';
	return g_strdup_printf("[%s]", g_strdelimit(name, "-", '_'));
}

uint64_t kallsyms_find(const char *path, const char *name)
{
	/* Line by line, since what is looked for is near the top. */
	int fd = file_open_regular(path, NULL, NULL);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	if (!file)
		return 0;
	uint64_t address = 0;
	for (char text[1024]; fgets(text, sizeof text, file);) {
		TextLines lines = text_lines(text);
		char *raw = text_lines_next(&lines);
		KernelLine line;
		if (raw && parse_kernel_line(raw, &line) && !line.module && strcmp(line.name, name) == 0) {
			address = line.address;
			break;
		}
	}
	fclose(file);
	return address;
}

bool jit_map_index(const char *path, Index *index, GError **error)
{
	g_auto(SymbolTable) table = {.text = text_read_file(path, MAX_LIST_SIZE, error)};
	if (!table.text)
		return false;
	unsigned bad_line = 0;
	TextLines lines = text_lines(table.text);
	for (char *line; (line = text_lines_next(&lines));) {
		Symbol symbol = {0};
		if (take_hex(&line, &symbol.start) && take_hex(&line, &symbol.size)) {
			symbol.name = line;
			vector_push(&table.symbols, symbol);
		} else if (!bad_line) {
			bad_line = lines.number;
		}
	}
	symbol_table_index_log(&table, index);
	return report_bad_line(path, bad_line, "START SIZE NAME", error);
}
