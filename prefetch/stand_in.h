/* A copy of an object's file that perf takes to have line information.
 *
 * perf shows its addr2line the first file in which it finds a symbol table, and newer versions do
 * so only if that file has a section called .debug_line. A program that keeps its symbols but has
 * its DWARF elsewhere, as libjvm does, or in .zdebug sections, thus loses its inlined functions.
 * The copy has an empty section of that name and is otherwise the same. */
#pragma once

#include "cache/cache.h"

/* The file to give perf: `original` if it will do, or else the copy, which is kept in the cache. */
char *stand_in_for(Cache *cache, const BuildId *id, const char *original, GError **error);
