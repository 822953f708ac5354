#include "report/views/suggest.h"

#include <string.h>

enum {
	SUGGESTIONS = 3,
	COMPARED_LENGTH = 48, /* bounds the work on names of any length */
	SHOWN_LENGTH = 120,
};

bool function_name_matches(const char *name, const char *wanted)
{
	static const char *const suffixes[] = {
	    "@@", "@GLIBC", "(", ".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.",
	};
	if (!name || !g_str_has_prefix(name, wanted))
		return false;
	const char *rest = name + strlen(wanted);
	for (int depth = 0; *rest == '<' || (depth && *rest); rest++)
		depth += (*rest == '<') - (*rest == '>');
	for (size_t i = 0; *rest && i < G_N_ELEMENTS(suffixes); i++) {
		if (g_str_has_prefix(rest, suffixes[i]))
			return true;
	}
	return !*rest;
}

static bool is_alike(char a, char b)
{
	return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* The edits that turn `wanted` into the likest part of `name`, in either case. Swapping two
 * neighbours, the commonest slip, is one edit. */
static size_t edits_to_part(const char *wanted, const char *name)
{
	size_t length = strnlen(wanted, COMPARED_LENGTH), best = length;
	size_t columns[3][COMPARED_LENGTH + 1] = {0};
	for (size_t i = 0; i <= length; i++)
		columns[2][i] = i;
	for (size_t at = 0; name[at] && at < 4 * COMPARED_LENGTH; at++) {
		size_t *edits = columns[at % 3];
		const size_t *last = columns[(at + 2) % 3], *before_last = columns[(at + 1) % 3];
		for (size_t i = 1; i <= length; i++) {
			size_t changed = last[i - 1] + !is_alike(wanted[i - 1], name[at]);
			edits[i] = MIN(changed, MIN(last[i], edits[i - 1]) + 1);
			if (at && i > 1 && is_alike(wanted[i - 1], name[at - 1]) &&
			    is_alike(wanted[i - 2], name[at]))
				edits[i] = MIN(edits[i], before_last[i - 2] + 1);
		}
		best = MIN(best, edits[length]);
	}
	return best;
}

typedef struct {
	const char *name;
	size_t edits, excess;
} Candidate;

static int compare_candidates(const void *left, const void *right)
{
	const Candidate *a = left, *b = right;
	if (a->edits != b->edits)
		return a->edits < b->edits ? -1 : 1;
	if (a->excess != b->excess)
		return a->excess < b->excess ? -1 : 1;
	return strcmp(a->name, b->name);
}

char *suggest_names(const char *wanted, const GPtrArray *names)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
	for (guint i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];
		if (!g_hash_table_add(seen, names->pdata[i]))
			continue;
		Candidate candidate = {name, edits_to_part(wanted, name),
		                       labs((long)strlen(name) - (long)strlen(wanted))};
		g_array_append_val(candidates, candidate);
	}
	g_array_sort(candidates, compare_candidates);

	GString *text = g_string_new(NULL);
	for (guint i = 0; i < MIN(candidates->len, SUGGESTIONS); i++) {
		const char *name = g_array_index(candidates, Candidate, i).name;
		g_string_append_printf(text, "%s'%.*s%s'", i ? ", " : "; the nearest: ", SHOWN_LENGTH, name,
		                       strlen(name) > SHOWN_LENGTH ? "..." : "");
	}
	return g_string_free(text, FALSE);
}

GPtrArray *function_names(Profile *profile)
{
	uint32_t count;
	for (uint32_t location = 0; location < profile->locations.count; location++)
		profile_frames(profile, location, &count);
	GPtrArray *names = g_ptr_array_new();
	for (size_t i = 0; i < profile->functions.count; i++) {
		if (profile->functions.items[i].name)
			g_ptr_array_add(names, (char *)profile->functions.items[i].name);
	}
	return names;
}
