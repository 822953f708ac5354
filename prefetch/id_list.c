#include "prefetch/id_list.h"

#include "base/text.h"

#define BLANKS " \t"

enum {
	MAX_SIZE = 256 << 20,
	MAX_QUOTED = 48,
};

void id_list_free(IdList *list)
{
	if (!list)
		return;
	vector_done(&list->entries);
	g_free(list->text);
	g_free(list);
}

static const char *after_word(const char *text)
{
	text += strcspn(text, BLANKS);
	return text + strspn(text, BLANKS);
}

static bool parse_kind(const char *word, ArtifactKind *kind)
{
	static const ArtifactKind kinds[] = {ARTIFACT_DEBUGINFO, ARTIFACT_EXECUTABLE, ARTIFACT_SOURCE};
	size_t length = strcspn(word, BLANKS);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		const char *name = artifact_kind_name(kinds[i]);
		if (length == strlen(name) && g_ascii_strncasecmp(word, name, length) == 0) {
			*kind = kinds[i];
			return true;
		}
	}
	return false;
}

static bool refuse(const char *word, const char *complaint, GError **error)
{
	int length = (int)MIN(strcspn(word, BLANKS), MAX_QUOTED);
	return fail(error, DBG_ERROR_INVALID, "\"%.*s\" %s", length, word, complaint);
}

static bool parse_line(const char *line, IdEntry *entry, GError **error)
{
	if (!build_id_parse(&entry->id, line, strcspn(line, BLANKS)))
		return refuse(line, "is not a build-id, which is an even number of hex digits", error);
	const char *second = after_word(line), *third = after_word(second);
	if (!*second || *second == '#')
		return true;
	entry->has_kind = parse_kind(second, &entry->kind);
	if (!entry->has_kind) {
		entry->path = second;
		return strpbrk(second, "/[.") ||
		       refuse(second, "is neither a path nor debuginfo, executable or source", error);
	}
	if (entry->kind != ARTIFACT_SOURCE)
		return !*third || *third == '#' ||
		       refuse(third, "is unexpected: only source takes a path", error);
	entry->path = third;
	return *third || refuse(second, "needs the source file's path after it", error);
}

IdList *id_list_read(const char *path, GError **error)
{
	bool is_stdin = g_str_equal(path, "-");
	g_autoptr(IdList) list = g_new0(IdList, 1);
	if (!(list->text = text_read_file(is_stdin ? "/dev/stdin" : path, MAX_SIZE, error)))
		return NULL;
	TextLines lines = text_lines(list->text);
	for (const char *line; (line = text_lines_next(&lines));) {
		IdEntry entry = {0};
		if (!parse_line(line, &entry, error)) {
			g_prefix_error(error, "%s:%u: ", is_stdin ? "standard input" : path, lines.number);
			return NULL;
		}
		vector_push(&list->entries, entry);
	}
	return g_steal_pointer(&list);
}
