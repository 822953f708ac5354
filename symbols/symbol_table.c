#include "symbols/symbol_table.h"

#include "base/sort.h"

void symbol_table_done(SymbolTable *table)
{
	vector_done(&table->symbols);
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

void symbol_table_index(SymbolTable *table, Index *index)
{
	size_t count = table->symbols.count;
	g_autofree SortItem *order = g_new(SortItem, count);
	for (size_t i = 0; i < count; i++)
		order[i] = (SortItem){table->symbols.items[i].start, i};
	sort_items(order, count);

	g_auto(SymbolTable) chosen = {0};
	vector_reserve(&chosen.symbols, count);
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
		vector_push(&chosen.symbols, best);
	}
	symbol_table_index_log(&chosen, index);
}

void symbol_table_index_log(const SymbolTable *table, Index *index)
{
	g_autofree SymbolRecord *records = g_new(SymbolRecord, table->symbols.count);
	size_t count = 0;
	Ranges ranges = {0};
	vector_reserve(&ranges, table->symbols.count + 1);
	/* An empty range beneath them all lets neighbours share a span. */
	vector_push(&ranges, (Range){0, UINT64_MAX, NO_RECORD});
	for (size_t i = 0; i < table->symbols.count; i++) {
		const Symbol *symbol = &table->symbols.items[i];
		uint32_t size = MIN(symbol->size, UINT32_MAX);
		if (size == 0)
			continue;
		vector_push(&ranges, (Range){symbol->start, symbol->start + size, count});
		records[count++] =
		    (SymbolRecord){symbol->start, size, index_add_string(index, symbol->name)};
	}
	index_add_unit(index, 0, &ranges, records, count);
	vector_done(&ranges);
}
