/* index.sqlite as index.c needs it: a database that mends itself, and that is never waited for
 * long.
 *
 * Work runs as a function, perhaps twice: if the file turns out to be deleted or corrupt, a new one
 * is started and the work is run again. Any thread may call. */
#pragma once

#include "cache/cache.h"

#include <sqlite3.h>

typedef struct Database Database;

Database *database_new(Cache *cache);
void database_free(Database *database);

typedef enum {
	DATABASE_READ,            /* creates nothing */
	DATABASE_WRITE,           /* in one transaction */
	DATABASE_WRITE_PATIENTLY, /* for a command whose whole job this is */
} DatabaseAccess;

typedef void DatabaseWork(Database *database, void *data);

/* Whether the work ran without an error. */
bool database_run(Database *database, DatabaseAccess access, DatabaseWork *work, void *data);

/* Only within work. `sql` is a static string. `types` has a letter for each parameter: i for an
 * int64_t, s for a string or NULL, b for a BuildId pointer. The statement is returned if it is on
 * its first row, and lasts until the work ends. An error yields NULL, and fails the work. */
sqlite3_stmt *database_query(Database *database, const char *sql, const char *types, ...);
sqlite3_stmt *database_next_row(Database *database, sqlite3_stmt *statement);
