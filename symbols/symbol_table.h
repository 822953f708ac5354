/* Symbols gathered from any source, on their way into an index: this gives sizes to those without,
 * and picks among aliases as perf does, so that both print the same name. */
#pragma once

#include "symbols/records.h"

/* Among aliases, the higher wins. */
typedef enum {
	BINDING_WEAK,
	BINDING_LOCAL,
	BINDING_GLOBAL,
	BINDING_STUB,
} Binding;

typedef struct {
	uint64_t start;
	uint64_t size;  /* 0 reaches to the next symbol... */
	uint64_t limit; /* ...but not past this */
	const char *name;
	Binding binding;
} Symbol;

/* Starts zeroed. Names are borrowed, unless they lie in `text` or came from symbol_table_keep. */
typedef struct {
	VECTOR(Symbol) symbols;
	char *text;
	GStringChunk *kept;
} SymbolTable;

void symbol_table_done(SymbolTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SymbolTable, symbol_table_done)

/* A copy of the name that lasts as long as the table. */
const char *symbol_table_keep(SymbolTable *table, const char *name);

/* Moves the symbols into an unfinished index as its one unit. A symbol within another wins there.
 */
void symbol_table_index(SymbolTable *table, Index *index);

/* The same for a log of sized symbols, where one that reuses an address replaces what was there. */
void symbol_table_index_log(SymbolTable *table, Index *index);
