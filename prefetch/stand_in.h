/* A copy of an executable that perf takes to have line information.
 *
 * perf shows its addr2line the first file in which it finds a symbol table, and newer versions do
 * so only if that file has a .debug_line section. A program that keeps its symbols but has its
 * DWARF elsewhere, as libjvm does, thus loses its inlined functions. The copy has an empty section
 * of that name and is otherwise the same. */
#pragma once

#include "cache/cache.h"

/* The file to give perf: `executable` if it will do, or else the copy, which is kept in the cache.
 */
char *stand_in_for(Cache *cache, const BuildId *id, const char *executable, GError **error);
