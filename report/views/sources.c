#include "report/views/sources.h"

#include "base/file.h"
#include "base/text.h"

enum {
	SIZE_LIMIT = 1 << 30,
	MOST_NOTES = 5,
	TAB_WIDTH = 4,
};

struct SourceFile {
	char *text;
	VECTOR(char *) lines;
};

static void split_lines(SourceFile *file)
{
	for (char *at = text_lines(file->text).rest; *at;) {
		vector_push(&file->lines, at);
		char *end = at + strcspn(at, "\r\n");
		at = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
		*end = '\0';
	}
}

static bool read_source(SourceFile *file, const View *view, const Module *module, const char *path,
                        GError **error)
{
	const BuildId *id = module->object ? &object_files(module->object)->id : &module->id;
	g_autofree char *found = locator_find_source(view->locator, id, path);
	if (!found)
		return fail(error, DBG_ERROR_ABSENT,
		            "the source %s is not on this machine: --fetch asks the servers for it", path);
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(found, &status, error);
	file->text = fd >= 0 ? text_read_file(found, SIZE_LIMIT, error) : NULL;
	if (!file->text)
		return false;
	split_lines(file);

	/* A copy in a cache is the build's own, whenever it was written. */
	int64_t recorded_at = recording_info(view->profile->recording)->recorded_at / 1000000000;
	if (recorded_at && status.st_mtime > recorded_at && strcmp(found, path) == 0)
		return fail(error, DBG_ERROR_FAILED,
		            "%s has changed since the recording, so its lines may have moved", path);
	return true;
}

const SourceFile *sources_find(Sources *sources, const Module *module, const char *path)
{
	/* Two objects may be built from different versions of one path. */
	uint32_t path_number = dense_id(&sources->paths, (uintptr_t)path);
	uint32_t module_number = module - sources->view->profile->modules.items;
	uint32_t number = dense_id(&sources->numbers, flat_key(module_number, path_number));
	if (number == sources->files.count) {
		vector_push(&sources->files, g_new0(SourceFile, 1));
		g_autoptr(GError) error = NULL;
		if (!read_source(vector_last(&sources->files), sources->view, module, path, &error) &&
		    sources->note_count++ < MOST_NOTES)
			view_note(sources->view, "%s", error->message);
	}
	return sources->files.items[number];
}

void sources_done(Sources *sources)
{
	for (size_t i = 0; i < sources->files.count; i++) {
		g_free(sources->files.items[i]->text);
		vector_done(&sources->files.items[i]->lines);
		g_free(sources->files.items[i]);
	}
	vector_done(&sources->files);
	flat_table_done(&sources->paths);
	flat_table_done(&sources->numbers);
}

uint32_t source_line_count(const SourceFile *file)
{
	return file->lines.count;
}

void source_add_line(const SourceFile *file, Buffer *out, uint32_t line, bool with_indent)
{
	if (line < 1 || line > file->lines.count)
		return;
	const char *text = file->lines.items[line - 1];
	g_auto(Buffer) expanded = {0};
	for (text += with_indent ? 0 : strspn(text, " \t"); *text; text++) {
		if (*text == '\t')
			buffer_fill(&expanded, ' ', TAB_WIDTH - expanded.count % TAB_WIDTH);
		else
			buffer_add_char(&expanded, *text);
	}
	buffer_add_printable(out, buffer_string(&expanded));
}
