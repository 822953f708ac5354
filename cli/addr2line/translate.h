/* Answers for addresses, laid out as GNU addr2line lays them out. */
#pragma once

#include "symbols/object.h"

typedef struct {
	bool addresses, functions, inlines, pretty, basenames, demangle;
	/* perf takes the outermost frame for an inlined one too, unless it has the symbol's name. */
	bool for_perf;
} Layout;

typedef struct {
	Layout layout;
	Object *object;
	int address_digits;
	/* Queries are offsets into this, which is all of memory unless a section was named. */
	uint64_t base, size;
	Resolution resolution;
} Translator;

/* Appends the answer. Text that is no number is unknown: perf ends each question with a comma, and
 * reads until it is told so. */
void translate(Translator *translator, const char *query, GString *out);
