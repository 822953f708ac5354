#include "cli/report/values.h"

#include "cli/command.h"
#include "cli/percent.h"

#include <math.h>
#include <string.h>

uint32_t parse_count(const char *option, const char *text)
{
	guint64 count;
	if (!g_ascii_string_to_unsigned(text, 10, 0, INT32_MAX, &count, NULL))
		command_usage_error("%s: '%s' is not a whole number from 0 to %d", option, text, INT32_MAX);
	return count;
}

static int find_word(const char *text, const char *const *words)
{
	for (int i = 0; *text && words[i]; i++) {
		if (g_ascii_strncasecmp(words[i], text, strlen(text)) == 0)
			return i;
	}
	return -1;
}

unsigned parse_choice(const char *option, const char *text, const char *const *words)
{
	int index = find_word(text, words);
	if (index < 0)
		command_usage_error("%s: '%s' is not supported; choose from %s", option, text,
		                    g_strjoinv(", ", (char **)words));
	return index;
}

/* A list's items without blanks around them. Commas do not split within a C++ name's brackets, nor
 * between the slashes of an event's terms. */
static GPtrArray *split_list(const char *option, const char *text)
{
	GPtrArray *items = g_ptr_array_new_with_free_func(g_free);
	int depth = 0;
	bool has_terms = g_str_equal(option, "--event"), in_terms = false;
	for (const char *start = text, *at = text; at == text || at[-1]; at++) {
		depth = MAX(0, depth + (*at == '<' || *at == '(') - (*at == '>' || *at == ')'));
		in_terms ^= has_terms && *at == '/' && (in_terms || strchr(at + 1, '/'));
		if (*at && (*at != ',' || in_terms || (depth && strpbrk(at, ">)"))))
			continue;
		g_autofree char *item = g_strstrip(g_strndup(start, at - start));
		if (*item)
			g_ptr_array_add(items, g_steal_pointer(&item));
		start = at + 1;
	}
	if (!items->len)
		command_usage_error("%s needs a value", option);
	return items;
}

bool parse_call_graph(const char *text, GraphOptions *graph)
{
	static const char *const styles[] = {"graph", "fractal", "flat", "folded", "none", NULL};
	static const char *const orders[] = {"caller", "callee", NULL};
	static const char *const keys[] = {"function", "address", "srcline", NULL};
	static const char *const values[] = {"percent", "period", "count", NULL};
	g_autoptr(GPtrArray) items = split_list("--call-graph", text);
	bool has_order = false, has_threshold = false;
	for (guint i = 0; i < items->len; i++) {
		const char *item = items->pdata[i];
		bool is_number = g_ascii_isdigit(*item) || *item == '.';
		if (find_word(item, styles) >= 0) {
			graph->style = find_word(item, styles);
		} else if (find_word(item, orders) >= 0) {
			graph->callee_first = find_word(item, orders);
			has_order = true;
		} else if (find_word(item, keys) >= 0) {
			graph->key = find_word(item, keys);
		} else if (find_word(item, values) >= 0) {
			graph->value = find_word(item, values);
		} else if (is_number && !has_threshold) {
			graph->threshold = parse_percent("--call-graph", item);
			has_threshold = true;
		} else if (is_number) {
			graph->print_limit = parse_count("--call-graph", item);
		} else {
			command_usage_error("--call-graph: '%s' is not supported; it takes graph, fractal, "
			                    "flat, folded or none; a threshold; caller or callee; function, "
			                    "address or srcline; percent, period or count",
			                    item);
		}
	}
	return has_order;
}

void parse_sort(const char *text, ViewOptions *options)
{
	static const char *const keys[] = {"comm",   "pid",    "tid",     "tgid",    "cpu", "dso",
	                                   "symbol", "inline", "srcline", "srcfile", NULL};
	bool adds = *text == '+';
	g_autoptr(GPtrArray) items = split_list("--sort", text + adds);
	if (!adds)
		options->sort_count = 0;
	for (guint i = 0; i < items->len; i++) {
		/* Rows are always in this order, which perf lets the user spell out. */
		if (strcmp(items->pdata[i], "overhead") == 0 && i == 0 && items->len > 1)
			continue;
		SortKey key = parse_choice("--sort", items->pdata[i], keys);
		if (!options_sort_by(options, key))
			options->sort[options->sort_count++] = key;
	}
}

unsigned parse_fields(const char *text, unsigned fields)
{
	static const char *const names[] = {"comm",   "pid",     "tid", "cpu", "time",
	                                    "period", "event",   "ip",  "sym", "symoff",
	                                    "dso",    "srcline", NULL};
	g_autoptr(GPtrArray) items = split_list("--fields", text);
	for (guint i = 0; i < items->len; i++) {
		const char *item = items->pdata[i];
		bool changes = *item == '+' || *item == '-';
		unsigned field = 1U << parse_choice("--fields", item + changes, names);
		if (i == 0 && !changes)
			fields = 0;
		fields = *item == '-' ? fields & ~field : fields | field;
	}
	return fields;
}

void parse_names(const char *option, const char *text, GPtrArray **names)
{
	GPtrArray *items = split_list(option, text);
	if (*names)
		g_ptr_array_extend_and_steal(*names, items);
	else
		*names = items;
}

void parse_ids(const char *option, const char *text, GPtrArray **ids)
{
	parse_names(option, text, ids);
	for (guint i = 0; i < (*ids)->len; i++) {
		g_autofree char *written = (*ids)->pdata[i];
		(*ids)->pdata[i] = g_strdup_printf("%u", parse_count(option, written));
	}
}

void parse_cpus(const char *text, Intervals *cpus)
{
	g_autoptr(GPtrArray) items = split_list("--cpu", text);
	for (guint i = 0; i < items->len; i++) {
		g_auto(GStrv) ends = g_strsplit(items->pdata[i], "-", 2);
		Interval range = {parse_count("--cpu", ends[0]),
		                  parse_count("--cpu", ends[ends[1] != NULL])};
		if (range.first > range.last)
			command_usage_error("--cpu: '%s' runs backward", (char *)items->pdata[i]);
		vector_push(cpus, range);
	}
}

/* Seconds with up to nine decimals, as exact nanoseconds. */
static uint64_t parse_seconds(const char *text, uint64_t if_empty)
{
	if (!*text)
		return if_empty;
	g_auto(GStrv) parts = g_strsplit(text, ".", 2);
	const char *decimals = parts[1] ? parts[1] : "";
	g_autofree char *digits = g_strdup_printf("%s%s%.*s", parts[0], decimals,
	                                          9 - (int)MIN(strlen(decimals), 9), "000000000");
	guint64 time;
	if (strlen(decimals) > 9 || !g_ascii_string_to_unsigned(digits, 10, 0, UINT64_MAX, &time, NULL))
		command_usage_error("--time: '%s' is not a time in seconds, such as 1234.5", text);
	return time;
}

static Interval parse_time_range(const char *text)
{
	g_auto(GStrv) ends = g_strsplit(text, ",", 2);
	return (Interval){parse_seconds(ends[0], 0), parse_seconds(ends[1] ? ends[1] : "", UINT64_MAX)};
}

/* "10%-30%", "10%/2" for the second tenth, or "10%" for the first. */
static Interval parse_percent_range(const char *text)
{
	g_auto(GStrv) ends = g_strsplit_set(text, "-/", 2);
	double from = 0, to = parse_percent("--time", ends[0]);
	if (strchr(text, '/')) {
		from = to * (parse_count("--time", ends[1]) - 1.0);
		to += from;
	} else if (ends[1]) {
		from = to;
		to = parse_percent("--time", ends[1]);
	}
	if (from < 0 || to > 100 + 1e-9 || to - from < 100.0 / TIME_PARTS)
		command_usage_error("--time: '%s' is not a part of the recording", text);
	return (Interval){llround(from * (TIME_PARTS / 100.0)), llround(to * (TIME_PARTS / 100.0)) - 1};
}

void parse_times(const char *text, Filters *filters)
{
	bool in_percent = strchr(text, '%');
	if (filters->times.count && in_percent != filters->time_in_percent)
		command_usage_error("--time takes seconds or percentages, not both");
	filters->time_in_percent = in_percent;
	g_auto(GStrv) items = g_strsplit_set(text, in_percent ? ", " : " ", -1);
	for (char **item = items; *item; item++) {
		if (!**item)
			continue;
		Interval range = in_percent ? parse_percent_range(*item) : parse_time_range(*item);
		if (range.first > range.last)
			command_usage_error("--time: '%s' runs backward", *item);
		vector_push(&filters->times, range);
	}
	if (!filters->times.count)
		command_usage_error("--time needs a value");
}
