/* The records of the three indexes, and an address's frames as read from them. Names and files are
 * offsets into their own index's strings. */
#pragma once

#include "symbols/index.h"

typedef struct __attribute__((packed, aligned(4))) {
	uint64_t start;
	uint32_t size;
	uint32_t name;
} SymbolRecord;

/* A function, or a call inlined into one. */
typedef struct {
	uint32_t caller; /* an earlier record of the unit; NO_RECORD for a function */
	uint32_t name;
	/* Where the call is. Naming files takes the line tables, which the default report should not
	 * wait for, so this is a record's number in the same unit of the line index. */
	uint32_t file;
	uint32_t line;
} CallRecord;

/* A unit starts with its table of files, as records whose line is FILE_TABLE_LINE. */
typedef struct {
	uint32_t file;
	uint32_t line;
	uint32_t discriminator;
} LineRecord;

#define FILE_TABLE_LINE UINT32_MAX

typedef struct {
	const char *name; /* as the linker has it; NULL if unknown */
	const char *file; /* NULL if unknown or not asked for */
	uint32_t line;    /* where this function is at: for all but the innermost, the inlined call */
	uint32_t discriminator;
} SourceFrame;

typedef struct {
	/* Innermost first. All but the last are inlined; the last, always there, is the symbol. */
	VECTOR(SourceFrame) frames;
	uint64_t symbol_start, symbol_size;
	const char
	    *dwarf_name; /* DWARF's name for the last frame, which for a clone is the original's */
} Resolution;

/* Overwrites `resolution`, which starts zeroed and can be reused. Any index may be NULL. */
void records_resolve(const Index *symbols, const Index *calls, const Index *lines, uint64_t address,
                     Resolution *resolution);
void resolution_done(Resolution *resolution);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Resolution, resolution_done)
