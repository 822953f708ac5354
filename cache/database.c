#include "cache/database.h"

#include "base/file.h"
#include "base/parallel.h"
#include "cache/layout.h"

enum {
	BUSY_MS = 100,
	PATIENT_BUSY_MS = 5000,
	REST_SECONDS = 2, /* after a failure, so that a stopped writer does not slow every lookup */
};

/* A rollback journal, because a write-ahead log cannot be deleted under its users or read in a
 * read-only folder. No syncing, because all of this can be lost. */
static const char setup_sql[] = "PRAGMA synchronous=OFF; PRAGMA journal_mode=TRUNCATE;";
static const char schema_sql[] =
    "CREATE TABLE IF NOT EXISTS misses(id BLOB, key INT, expires INT, lifetime INT,"
    " UNIQUE(id, key));"
    "CREATE TABLE IF NOT EXISTS counts(outcome INTEGER PRIMARY KEY, count INT);"
    "CREATE TABLE IF NOT EXISTS health(url TEXT PRIMARY KEY, problem TEXT, noted_at INT);";

struct Database {
	Cache *cache;
	char *path;
	pthread_mutex_t mutex; /* guards the rest */
	sqlite3 *handle;
	GHashTable *statements; /* by the address of their text */
	int status;             /* the first error of the present work */
	int64_t resting_until;
};

static void finalize(void *statement)
{
	sqlite3_finalize(statement);
}

Database *database_new(Cache *cache)
{
	Database *database = g_new0(Database, 1);
	database->cache = cache;
	database->path = cache_path(cache, "index.sqlite");
	database->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
	pthread_mutex_init(&database->mutex, NULL);
	return database;
}

static void disconnect(Database *database)
{
	g_hash_table_remove_all(database->statements);
	sqlite3_close(g_steal_pointer(&database->handle));
}

void database_free(Database *database)
{
	disconnect(database);
	g_hash_table_unref(database->statements);
	pthread_mutex_destroy(&database->mutex);
	g_free(database->path);
	g_free(database);
}

static bool check(Database *database, int status)
{
	if (database->status == SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE)
		database->status = status;
	return database->status == SQLITE_OK;
}

sqlite3_stmt *database_next_row(Database *database, sqlite3_stmt *statement)
{
	int status = sqlite3_step(statement);
	return check(database, status) && status == SQLITE_ROW ? statement : NULL;
}

sqlite3_stmt *database_query(Database *database, const char *sql, const char *types, ...)
{
	sqlite3_stmt *statement = g_hash_table_lookup(database->statements, sql);
	if (database->status != SQLITE_OK)
		return NULL;
	if (!statement) {
		if (!check(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL)))
			return NULL;
		g_hash_table_insert(database->statements, (void *)sql, statement);
	}
	sqlite3_reset(statement);
	va_list values;
	va_start(values, types);
	for (int i = 0; types[i]; i++) {
		if (types[i] == 'i') {
			sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t));
		} else if (types[i] == 's') {
			sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
		} else {
			const BuildId *id = va_arg(values, const BuildId *);
			sqlite3_bind_blob(statement, i + 1, id->bytes, id->size, SQLITE_STATIC);
		}
	}
	va_end(values);
	return database_next_row(database, statement);
}

static bool connect_to_file(Database *database, DatabaseAccess access)
{
	int moved = 0;
	if (database->handle)
		sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
	if (moved)
		disconnect(database);
	bool fresh = !database->handle;
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
	if (fresh && access != DATABASE_READ && cache_prepare(database->cache, NULL))
		flags |= SQLITE_OPEN_CREATE;
	if (fresh && !check(database, sqlite3_open_v2(database->path, &database->handle, flags, NULL)))
		return false;
	sqlite3_busy_timeout(database->handle,
	                     access == DATABASE_WRITE_PATIENTLY ? PATIENT_BUSY_MS : BUSY_MS);
	return !fresh ||
	       (check(database, sqlite3_exec(database->handle, setup_sql, NULL, NULL, NULL)) &&
	        check(database, sqlite3_exec(database->handle, schema_sql, NULL, NULL, NULL)));
}

static void reset_statement(G_GNUC_UNUSED void *sql, void *statement, G_GNUC_UNUSED void *data)
{
	sqlite3_reset(statement);
}

static int attempt(Database *database, DatabaseAccess access, DatabaseWork *work, void *data)
{
	database->status = SQLITE_OK;
	if (connect_to_file(database, access)) {
		if (access != DATABASE_READ)
			database_query(database, "BEGIN IMMEDIATE", "");
		work(database, data);
		g_hash_table_foreach(database->statements, reset_statement, NULL);
		if (access != DATABASE_READ)
			database_query(database, "COMMIT", "");
	}
	/* Closing rolls back, and releases every lock. */
	if (database->status != SQLITE_OK)
		disconnect(database);
	return database->status;
}

/* A missing table, as in a file that was emptied, is a plain SQLITE_ERROR. */
static bool is_corrupt(int status)
{
	return status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR;
}

bool database_run(Database *database, DatabaseAccess access, DatabaseWork *work, void *data)
{
	LOCK_SCOPE(&database->mutex);
	if (access != DATABASE_WRITE_PATIENTLY && g_get_monotonic_time() < database->resting_until)
		return false;
	if (access == DATABASE_READ && !database->handle &&
	    !g_file_test(database->path, G_FILE_TEST_EXISTS))
		return false;
	int status = attempt(database, access, work, data);
	if (is_corrupt(status)) {
		g_autofree char *journal = g_strconcat(database->path, "-journal", NULL);
		unlink(journal);
		if (unlink(database->path) == 0)
			status = attempt(database, access, work, data);
	}
	if (status != SQLITE_OK && status != SQLITE_CANTOPEN)
		database->resting_until = g_get_monotonic_time() + REST_SECONDS * G_TIME_SPAN_SECOND;
	return status == SQLITE_OK;
}
