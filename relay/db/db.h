/* A connection to PostgreSQL, for one thread at a time.
 *
 * Each call is its own READ COMMITTED transaction, and one round trip. The database's default timeouts,
 * search path and formats do not apply to it. Through a transaction pooler it leaves no session state. */
#pragma once

#include "base/error.h"
#include "config/settings.h"
#include "db/params.h"
#include "db/rows.h"

/* `purpose` shows in pg_stat_activity. A call that takes longer than timeout_ms fails as unavailable; 0
 * means no limit. */
struct db *db_open(const struct database_settings *settings, const char *purpose, int64_t timeout_ms,
                   struct error *err);
void db_close(struct db *db);

/* Ends a SELECT without a FROM, to make it fail with ERROR_BUSY after a second's wait for a lock. A timeout would take
 * far longer, hold up a reload meanwhile, and leave open whether the call committed. */
#define DB_UNLESS_LOCKED " FROM set_config('lock_timeout', '1s', true)"

/* Runs one statement and clears `params`, which may be NULL. After ERROR_UNAVAILABLE the statement may or
 * may not have committed, and the connection must be closed. */
struct pg_result *db_call(struct db *db, const char *sql, struct params *params, struct error *err);

/* The same for a statement whose result is one boolean, or one number. A NULL number is INT64_MIN. */
bool db_call_bool(struct db *db, const char *sql, struct params *params, bool *result, struct error *err);
bool db_call_int(struct db *db, const char *sql, struct params *params, int64_t *result, struct error *err);

/* The same for one text, which the caller frees. It is "null" for NULL or for no row, as suits JSON. */
char *db_call_json(struct db *db, const char *sql, struct params *params, struct error *err);

/* db_call that spares later calls with this very string, which must outlive the connection, their planning. */
struct pg_result *db_call_often(struct db *db, const char *sql, struct params *params, struct error *err);

/* Does not wait for the result. The next call collects it, and fails if this one did. */
bool db_send(struct db *db, const char *sql, struct params *params, struct error *err);

/* From now on, a signal that ends the program first cancels this connection's statement, which would otherwise
 * go on, and commit. For one connection only. */
void db_cancel_when_killed(const struct db *db);

/* Whether consecutive calls may run in different sessions. */
bool db_is_pooled(const struct db *db);

/* A copy of a name or message that the database can store whatever its encoding: unless that holds all of
 * Unicode, é becomes <U+00E9>. NULL stays NULL. db_params_label adds such a copy as a parameter. */
char *db_storable(const struct db *db, const char *text);
void db_params_label(const struct db *db, struct params *params, const char *text);

/* Readable when db_take_notifications has something to do. */
int db_socket(const struct db *db);
bool db_take_notifications(struct db *db, bool *any, struct error *err);
