/* The lines of source files, from the caches or the disk. Each file is read once. */
#pragma once

#include "report/views/view.h"

typedef struct SourceFile SourceFile;

/* Set `view` and leave the rest zero. */
typedef struct {
	View *view;
	FlatTable paths, numbers;
	VECTOR(SourceFile *) files;
	unsigned note_count;
} Sources;

void sources_done(Sources *sources);

/* `path` is a frame's file. One that is nowhere has no lines, and gets a note. */
const SourceFile *sources_find(Sources *sources, const Module *module, const char *path);

uint32_t source_line_count(const SourceFile *file);

/* Adds a line, counted from 1, as printable text; nothing if the file has no such line. */
void source_add_line(const SourceFile *file, Buffer *out, uint32_t line, bool with_indent);
