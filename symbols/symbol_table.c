#include "symbols/symbol_table.h"

#include "base/sort.h"

void symbol_table_done(SymbolTable *table)
{
	vector_done(&table->symbols);
	g_clear_pointer(&table->text, g_free);
	g_clear_pointer(&table->kept, g_string_chunk_free);
}

const char *symbol_table_keep(SymbolTable *table, const char *name)
{
	if (!table->kept)
		table->kept = g_string_chunk_new(4096);
	return g_string_chunk_insert(table->kept, name);
}

static bool is_better_alias(const Symbol *candidate, const Symbol *best)
{
	/* Among labels without a size, the last listed wins. */
	if (candidate->size == 0 || best->size == 0)
		return best->size == 0;
	if (candidate->binding != best->binding)
		return candidate->binding > best->binding;
	size_t underscores = strspn(candidate->name, "_"), best_underscores = strspn(best->name, "_");
	if (underscores != best_underscores)
		return underscores < best_underscores;
	return strlen(candidate->name) > strlen(best->name);
}

/* Each symbol's range and record, in the same order. */
typedef struct {
	Index *index;
	Ranges ranges;
	VECTOR(SymbolRecord) records;
} Chosen;

static Chosen chosen_begin(Index *index, size_t most)
{
	Chosen chosen = {.index = index};
	vector_reserve(&chosen.ranges, most + 1);
	vector_reserve(&chosen.records, most + 1);
	/* An empty range beneath them all lets neighbours share a span. */
	vector_push(&chosen.ranges, (Range){0, UINT64_MAX, NO_RECORD});
	return chosen;
}

static void choose(Chosen *chosen, const Symbol *symbol)
{
	uint32_t size = MIN(symbol->size, UINT32_MAX);
	if (size == 0)
		return;
	vector_push(&chosen->ranges,
	            (Range){symbol->start, symbol->start + size, chosen->records.count});
	vector_push(&chosen->records,
	            (SymbolRecord){symbol->start, size, index_add_string(chosen->index, symbol->name)});
}

/* The table goes first: for the kernel it is a cold report's largest piece of memory. */
static void chosen_finish(Chosen *chosen, SymbolTable *table)
{
	symbol_table_done(table);
	index_add_unit(chosen->index, 0, &chosen->ranges, chosen->records.items, chosen->records.count);
	vector_done(&chosen->ranges);
	vector_done(&chosen->records);
}

void symbol_table_index(SymbolTable *table, Index *index)
{
	size_t count = table->symbols.count;
	SortItem *order = g_new(SortItem, count);
	for (size_t i = 0; i < count; i++)
		order[i] = (SortItem){table->symbols.items[i].start, i};
	sort_items(order, count);

	Chosen chosen = chosen_begin(index, count);
	uint64_t sized_until = 0;
	for (size_t i = 0; i < count;) {
		Symbol best = table->symbols.items[order[i].value];
		for (i++; i < count && order[i].key == best.start; i++) {
			const Symbol *alias = &table->symbols.items[order[i].value];
			if (is_better_alias(alias, &best))
				best = *alias;
		}
		if (best.size > 0)
			sized_until = MAX(sized_until, best.start + best.size);
		else if (best.start >= sized_until) /* a label within a function is not one itself */
			best.size = (i < count ? MIN(order[i].key, best.limit) : best.limit) - best.start;
		choose(&chosen, &best);
	}
	g_free(order);
	chosen_finish(&chosen, table);
}

void symbol_table_index_log(SymbolTable *table, Index *index)
{
	Chosen chosen = chosen_begin(index, table->symbols.count);
	for (size_t i = 0; i < table->symbols.count; i++)
		choose(&chosen, &table->symbols.items[i]);
	chosen_finish(&chosen, table);
}
