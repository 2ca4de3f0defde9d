#include "db/db.h"

#include <libpq-fe.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

enum { MAX_PREPARED = 16 };

struct db {
    PGconn *connection;
    int64_t timeout_ms;
    int64_t deadline_ms;
    bool pooled;
    bool owns_session; /* it is known not to be pooled, and has OWN_SETTINGS */
    bool result_pending;
    const char *prepared[MAX_PREPARED]; /* each is named by a letter, from 'a' */
};

/* Replaces the defaults that a database or role may have been given for the application's sake. A short timeout
 * would end the lease's session, or fail the same batch for ever; asynchronous commits would forget, in a crash,
 * more than a window of what was published. $2 keeps the values to the transaction. */
static const char OWN_SETTINGS[] =
    "SELECT pg_catalog.set_config(name, value, $2) "
    "FROM (VALUES ('statement_timeout', $1), ('lock_timeout', '0'), ('transaction_timeout', '0'), "
    "             ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '5s'), "
    "             ('search_path', 'pg_catalog, pg_temp'), ('standard_conforming_strings', 'on'), "
    "             ('IntervalStyle', 'postgres'), ('extra_float_digits', '1'), "
    "             ('default_transaction_isolation', 'read committed'), "
    "             ('synchronous_commit', "
    "              pg_catalog.replace(pg_catalog.current_setting('synchronous_commit'), 'off', 'local'))) "
    "     AS own (name, value) "
    "WHERE pg_catalog.current_setting(name, true) IS NOT NULL";

/* The server gives up on a statement this long after we have. */
enum { SERVER_GRACE_MS = 1000 };

/* By the start of the SQLSTATE. The first row that matches wins. */
static const struct {
    const char *sqlstate;
    enum error_kind kind;
} ERROR_KINDS[] = {
    {"OB001", ERROR_DEPOSED},     {"OB002", ERROR_CONFIG},      {"55P03", ERROR_BUSY},     {"40P01", ERROR_BUSY},
    {"42501", ERROR_DENIED},      {"3F000", ERROR_SCHEMA},      {"42883", ERROR_SCHEMA},   {"42P01", ERROR_SCHEMA},
    {"25006", ERROR_UNAVAILABLE}, {"25P03", ERROR_UNAVAILABLE}, {"08", ERROR_UNAVAILABLE}, {"57P", ERROR_UNAVAILABLE},
    {"22", ERROR_INPUT},          {"54", ERROR_INPUT},          {"P0002", ERROR_INPUT},
};

static bool connection_failed(const struct db *db, struct error *err)
{
    error_set(err, ERROR_UNAVAILABLE, "PostgreSQL: %s", PQerrorMessage(db->connection));
    text_join_lines(err->message);
    return false;
}

/* The detail is left out: it can quote a row, payload and all. */
static bool statement_failed(const struct db *db, const PGresult *result, struct error *err)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate)
        return connection_failed(db, err);
    size_t i = 0;
    while (i < COUNT_OF(ERROR_KINDS) &&
           strncmp(sqlstate, ERROR_KINDS[i].sqlstate, strlen(ERROR_KINDS[i].sqlstate)) != 0)
        i++;
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    return error_set(err, i < COUNT_OF(ERROR_KINDS) ? ERROR_KINDS[i].kind : ERROR_OTHER, "%s%s%s",
                     PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), hint ? ". " : "", hint ? hint : "");
}

/* libpq has no timeout of its own for a server that has stopped answering. */
static bool await_socket(struct db *db, short events, struct error *err)
{
    struct pollfd socket = {.fd = PQsocket(db->connection), .events = events};
    if (socket.fd >= 0 && poll(&socket, 1, clock_timeout_until(db->deadline_ms)) == 0)
        return error_set(err, ERROR_UNAVAILABLE, "PostgreSQL did not answer within %s",
                         units_duration(db->timeout_ms).text);
    return PQconsumeInput(db->connection) || connection_failed(db, err);
}

/* Where this statement is among those prepared, or else the first free place, or MAX_PREPARED. */
static int place_of(const struct db *db, const char *sql)
{
    int place = 0;
    while (place < MAX_PREPARED && db->prepared[place] && db->prepared[place] != sql)
        place++;
    return place;
}

static bool send_statement(struct db *db, const char *sql, const struct params *params)
{
    const char *const *values = (const char *const *)params->values;
    const int place = place_of(db, sql);
    if (place < MAX_PREPARED && db->prepared[place])
        return PQsendQueryPrepared(db->connection, (char[]){(char)('a' + place), '\0'}, params->count, values,
                                   params->lengths, params->is_binary, 1);
    return PQsendQueryParams(db->connection, sql, params->count, NULL, values, params->lengths, params->is_binary, 1);
}

static struct params own_settings_params(const struct db *db)
{
    struct params params = {0};
    params_int(&params, db->timeout_ms ? db->timeout_ms + SERVER_GRACE_MS : 0);
    params_bool(&params, db->pooled);
    return params;
}

/* A pooled session is shared, so it gets the settings anew with each transaction. */
static bool send_begin(struct db *db)
{
    bool sent = send_statement(db, "BEGIN ISOLATION LEVEL READ COMMITTED", &(struct params){0});
    if (sent && db->pooled) {
        struct params params = own_settings_params(db);
        sent = send_statement(db, OWN_SETTINGS, &params);
        params_clear(&params);
    }
    return sent;
}

static bool send_transaction(struct db *db, const char *sql, const struct params *params, struct error *err)
{
    static const struct params none;
    const bool sent = (db->owns_session || send_begin(db)) && send_statement(db, sql, params ? params : &none) &&
                      (db->owns_session || send_statement(db, "COMMIT", &none));
    return sent || connection_failed(db, err);
}

static bool sync_pipeline(struct db *db, struct error *err)
{
    int unsent = PQpipelineSync(db->connection) ? PQflush(db->connection) : -1;
    for (; unsent > 0; unsent = PQflush(db->connection)) {
        if (!await_socket(db, POLLIN | POLLOUT, err))
            return false;
    }
    return unsent == 0 || connection_failed(db, err);
}

static bool is_error(const PGresult *result)
{
    return result && PQresultStatus(result) == PGRES_FATAL_ERROR;
}

/* Reads up to the end of the pipeline. Leaves the statement's own result, or the first error, in *kept. */
static bool read_results(struct db *db, PGresult **kept, struct error *err)
{
    const int own_position = !db->owns_session + db->pooled;
    for (int position = 0;;) {
        while (PQisBusy(db->connection)) {
            if (!await_socket(db, POLLIN, err))
                return false;
        }
        PGresult *result = PQgetResult(db->connection);
        const ExecStatusType status = PQresultStatus(result);
        if (result && !is_error(*kept) && (position++ == own_position || is_error(result))) {
            PQclear(*kept);
            *kept = result;
        } else {
            PQclear(result);
        }
        if (status == PGRES_PIPELINE_SYNC)
            return true;
        if (PQstatus(db->connection) != CONNECTION_OK)
            return connection_failed(db, err);
    }
}

static bool roll_back(struct db *db, struct error *err)
{
    PGresult *ignored = NULL;
    const bool ok = (send_statement(db, "ROLLBACK", &(struct params){0}) || connection_failed(db, err)) &&
                    sync_pipeline(db, err) && read_results(db, &ignored, err);
    PQclear(ignored);
    return ok;
}

static PGresult *receive(struct db *db, struct error *err)
{
    PGresult *result = NULL;
    db->result_pending = false;
    const bool finished = read_results(db, &result, err);
    if (finished && !is_error(result))
        return result;
    /* A server that ends the session says why before it hangs up. */
    if (is_error(result) && (!finished || db->owns_session || roll_back(db, err))) {
        statement_failed(db, result, err);
        err->kind = finished ? err->kind : ERROR_UNAVAILABLE;
    }
    PQclear(result);
    return NULL;
}

static bool begin_call(struct db *db, struct error *err)
{
    db->deadline_ms = db->timeout_ms ? clock_now_ms() + db->timeout_ms : NEVER;
    if (db->result_pending && !rows_free(receive(db, err)))
        return false;
    db->result_pending = true;
    return true;
}

static bool prepare(struct db *db, const char *sql, struct error *err)
{
    const int place = place_of(db, sql);
    if (!db->owns_session || place == MAX_PREPARED || db->prepared[place])
        return true;
    const bool ok = begin_call(db, err) &&
                    (PQsendPrepare(db->connection, (char[]){(char)('a' + place), '\0'}, sql, 0, NULL) ||
                     connection_failed(db, err)) &&
                    sync_pipeline(db, err) && rows_free(receive(db, err));
    db->prepared[place] = ok ? sql : NULL;
    return ok;
}

bool db_send(struct db *db, const char *sql, struct params *params, struct error *err)
{
    const bool sent = begin_call(db, err) && send_transaction(db, sql, params, err) && sync_pipeline(db, err);
    if (params)
        params_clear(params);
    return sent;
}

PGresult *db_call(struct db *db, const char *sql, struct params *params, struct error *err)
{
    return db_send(db, sql, params, err) ? receive(db, err) : NULL;
}

PGresult *db_call_often(struct db *db, const char *sql, struct params *params, struct error *err)
{
    if (prepare(db, sql, err))
        return db_call(db, sql, params, err);
    if (params)
        params_clear(params);
    return NULL;
}

bool db_call_bool(struct db *db, const char *sql, struct params *params, bool *result, struct error *err)
{
    PGresult *rows = db_call(db, sql, params, err);
    if (rows)
        *result = rows_bool(rows, 0, 0);
    return rows_free(rows);
}

bool db_call_int(struct db *db, const char *sql, struct params *params, int64_t *result, struct error *err)
{
    PGresult *rows = db_call(db, sql, params, err);
    if (rows)
        *result = rows_int(rows, 0, 0, INT64_MIN);
    return rows_free(rows);
}

char *db_call_json(struct db *db, const char *sql, struct params *params, struct error *err)
{
    PGresult *rows = db_call(db, sql, params, err);
    if (!rows)
        return NULL;
    const char *text = rows_count(rows) > 0 ? rows_text(rows, 0, 0) : NULL;
    char *copy = xstrdup(text ? text : "null");
    rows_free(rows);
    return copy;
}

static void log_notice(void *unused, const PGresult *notice)
{
    (void)unused;
    log_debug("database_notice", LOG_STR("message", PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY)));
}

/* What comes before "dbname" is a default that the URL may override; what comes after it is not. */
static PGconn *connect_to(const char *url, const char *password, const char *purpose)
{
    char *name = xasprintf("outbox-relay %s", purpose);
    const char *const keys[] = {"connect_timeout",
                                "target_session_attrs",
                                "fallback_application_name",
                                "dbname",
                                "password",
                                "client_encoding",
                                NULL};
    const char *const values[] = {"5", "read-write", name, url, password, "UTF8", NULL};
    PGconn *connection = must(PQconnectdbParams(keys, values, true));
    free(name);
    return connection;
}

static bool prepare_session(struct db *db, struct error *err)
{
    int64_t backend_pid = 0;
    if (PQstatus(db->connection) != CONNECTION_OK || PQsetnonblocking(db->connection, true) != 0 ||
        !PQenterPipelineMode(db->connection))
        return connection_failed(db, err);
    if (!db_call_int(db, "SELECT pg_catalog.pg_backend_pid()", NULL, &backend_pid, err))
        return false;
    /* A pooler makes up the process id that it gives its client. */
    db->pooled = backend_pid != PQbackendPID(db->connection);
    if (db->pooled)
        return true;
    struct params params = own_settings_params(db);
    db->owns_session = rows_free(db_call(db, OWN_SETTINGS, &params, err));
    return db->owns_session;
}

struct db *db_open(const struct database_settings *settings, const char *purpose, int64_t timeout_ms, struct error *err)
{
    char *password = NULL;
    if (*settings->password_file && !(password = text_read_secret(settings->password_file, err)))
        return NULL;
    struct db *db = xcalloc(1, sizeof *db);
    db->timeout_ms = timeout_ms;
    db->connection = connect_to(settings->url, password, purpose);
    free(password);
    PQsetNoticeReceiver(db->connection, log_notice, NULL);
    if (prepare_session(db, err))
        return db;
    if (!*settings->url)
        error_wrap(err, "database.url is not set, by -c FILE or OUTBOX_DATABASE_URL, and libpq's own settings fail");
    db_close(db);
    return NULL;
}

void db_close(struct db *db)
{
    if (db)
        PQfinish(db->connection);
    free(db);
}

static PGcancel *to_cancel;

static void cancel_and_die(int signal)
{
    char ignored[256];
    PQcancel(to_cancel, ignored, sizeof ignored);
    (void)raise(signal);
}

void db_cancel_when_killed(const struct db *db)
{
    const struct sigaction once = {.sa_handler = cancel_and_die, .sa_flags = (int)SA_RESETHAND};
    to_cancel = PQgetCancel(db->connection);
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
}

bool db_is_pooled(const struct db *db)
{
    return db->pooled;
}

char *db_storable(const struct db *db, const char *text)
{
    const char *encoding = PQparameterStatus(db->connection, "server_encoding");
    if (!text)
        return NULL;
    if (encoding && (strcmp(encoding, "UTF8") == 0 || strcmp(encoding, "SQL_ASCII") == 0))
        return xstrdup(text);

    char *escaped;
    size_t length;
    FILE *out = must(open_memstream(&escaped, &length));
    ucs4_t character;
    for (const uint8_t *rest = (const uint8_t *)text; (rest = u8_next(&character, rest));)
        (void)fprintf(out, character < 0x80 ? "%c" : "<U+%04X>", character);
    (void)fclose(out);
    return escaped;
}

void db_params_label(const struct db *db, struct params *params, const char *text)
{
    char *storable = db_storable(db, text);
    params_text(params, storable);
    free(storable);
}

int db_socket(const struct db *db)
{
    return PQsocket(db->connection);
}

bool db_take_notifications(struct db *db, bool *any, struct error *err)
{
    if (!PQconsumeInput(db->connection))
        return connection_failed(db, err);
    *any = false;
    for (PGnotify *notification; (notification = PQnotifies(db->connection)); *any = true)
        PQfreemem(notification);
    return true;
}
