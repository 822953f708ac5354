#include "symbols/records.h"

static SourceFrame position_of_address(const Index *lines, uint64_t address)
{
	IndexPlace place;
	const LineRecord *row = lines ? index_find(lines, address, &place) : NULL;
	if (!row)
		return (SourceFrame){0};
	return (SourceFrame){.file = index_string(lines, row->file),
	                     .line = row->line,
	                     .discriminator = row->discriminator};
}

static SourceFrame position_of_call(const Index *lines, uint32_t unit, const CallRecord *call)
{
	const LineRecord *entry = lines ? index_record(lines, (IndexPlace){unit, call->file}) : NULL;
	if (!entry || entry->line != FILE_TABLE_LINE)
		return (SourceFrame){0};
	return (SourceFrame){.file = index_string(lines, entry->file), .line = call->line};
}

void records_resolve(const Index *symbols, const Index *calls, const Index *lines, uint64_t address,
                     Resolution *resolution)
{
	*resolution = (Resolution){.frames = resolution->frames, .symbol_start = address};
	resolution->frames.count = 0;

	SourceFrame frame = position_of_address(lines, address);
	IndexPlace place;
	const CallRecord *call = calls ? index_find(calls, address, &place) : NULL;
	while (call && call->caller < place.record) {
		frame.name = index_string(calls, call->name);
		vector_push(&resolution->frames, frame);
		frame = position_of_call(lines, place.unit, call);
		place.record = call->caller;
		call = index_record(calls, place);
	}
	resolution->dwarf_name = call ? index_string(calls, call->name) : NULL;

	const SymbolRecord *symbol = symbols ? index_find(symbols, address, &place) : NULL;
	frame.name = symbol ? index_string(symbols, symbol->name) : resolution->dwarf_name;
	vector_push(&resolution->frames, frame);
	if (symbol) {
		resolution->symbol_start = symbol->start;
		resolution->symbol_size = symbol->size;
	}
}

void resolution_done(Resolution *resolution)
{
	vector_done(&resolution->frames);
}
