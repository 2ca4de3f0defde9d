#include "ops/doctor.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "broker/declare.h"
#include "broker/inspect.h"
#include "db/schema.h"
#include "ops/status.h"

struct visit {
    const struct settings *settings;
    json_t *findings;
    struct db *db;
    struct broker *broker;
    json_t *facts; /* from outbox.doctor_facts */
};

static void find(struct visit *visit, const char *check, enum level level, const char *detail, const char *advice,
                 const char *command)
{
    json_array_append_new(visit->findings, json_pack("{ssssss?ss?ss?}", "check", check, "level", LEVEL_NAMES[level],
                                                     "detail", detail, "advice", advice, "command", command));
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void check_connection(struct visit *visit)
{
    struct error err;
    const struct database_settings *database = &visit->settings->database;
    if ((visit->db = db_open(database, "doctor", database->timeout_ms, &err)))
        find(visit, "database", LEVEL_OK, NULL, NULL, NULL);
    else if (strstr(err.message, "password"))
        find(visit, "database", LEVEL_CRITICAL, err.message, "Correct the user and password in database.url.", NULL);
    else
        find(visit, "database", LEVEL_CRITICAL, err.message,
             "Check that PostgreSQL is up and writable, and that database.url is right.", NULL);
}

static void find_own_grant_missing(struct visit *visit, const struct error *denial)
{
    struct error err;
    char *command = db_call_json(visit->db,
                                 "SELECT format('psql -c \"SELECT outbox.grant(%L, ''monitor'')\"', "
                                 "              regexp_replace(current_user, '([$`\"])', E'\\\\\\\\\\\\1', 'g'))",
                                 NULL, &err);
    find(visit, "grants", LEVEL_CRITICAL, denial->message,
         "As the owner of the schema, grant this role a profile: monitor, operator or relay.", command);
    free(command);
}

/* The checks read tables, so this one is made without them. */
static void find_lock(struct visit *visit, const struct error *timeout)
{
    static const char HOLDER[] =
        "SELECT json_build_object('detail', format('%s is locked by pid %s, in %s', relation::regclass, pid, mode), "
        "                         'command', format('psql -c %L', 'SELECT pg_terminate_backend(' || pid || ')')) "
        "FROM pg_locks l JOIN pg_class c ON c.oid = l.relation "
        "WHERE l.database = (SELECT oid FROM pg_database WHERE datname = current_database()) "
        "  AND c.relnamespace::regnamespace::text IN ('outbox', 'inbox') AND l.mode = 'AccessExclusiveLock' "
        "ORDER BY l.granted DESC, c.relkind = 'r' DESC LIMIT 1";
    struct error err;
    char *text = db_call_json(visit->db, HOLDER, NULL, &err);
    json_t *holder = text ? json_from_database(text, &err) : NULL;
    find(visit, "locks", LEVEL_CRITICAL, json_is_object(holder) ? text_at(holder, "detail") : timeout->message,
         "Whatever needs the table waits, and so do the other checks of the database. Let that transaction finish, or "
         "end it.",
         text_at(holder, "command"));
    json_decref(holder);
    free(text);
}

static void check_schema(struct visit *visit)
{
    static const char FACTS[] = "SELECT outbox.doctor_facts()" DB_UNLESS_LOCKED;
    struct error err;
    char *text = NULL;
    if (!visit->db)
        return;
    if (schema_check(visit->db, &err) && (text = db_call_json(visit->db, FACTS, NULL, &err)) &&
        (visit->facts = json_from_database(text, &err))) {
        find(visit, "schema", LEVEL_OK, NULL, NULL, NULL);
        json_array_extend(visit->findings, json_object_get(visit->facts, "findings"));
    } else if (err.kind == ERROR_BUSY) {
        find_lock(visit, &err);
    } else if (err.kind == ERROR_UNAVAILABLE) {
        find(visit, "schema", LEVEL_CRITICAL, err.message, "See what PostgreSQL is busy with, in pg_stat_activity.",
             NULL);
    } else if (err.kind == ERROR_DENIED) {
        find_own_grant_missing(visit, &err);
    } else {
        const bool migrate_helps = err.kind == ERROR_SCHEMA && !strstr(err.message, "upgrade outbox-relay");
        find(visit, "schema", LEVEL_CRITICAL, err.message,
             migrate_helps ? "Run it as the owner of the database."
                           : "The program and the schema must be of matching releases.",
             migrate_helps ? "outbox-relay migrate" : NULL);
    }
    free(text);
}

static void check_pooler(struct visit *visit)
{
    if (visit->db && db_is_pooled(visit->db))
        find(visit, "own_pooler", LEVEL_NOTICE, "database.url goes through a pooler",
             "Everything works, but a relay with this URL polls. For lower delay, point it at PostgreSQL itself.",
             NULL);
}

static bool is_recorded_as(const struct visit *visit, const char *name, const char *recorded)
{
    char *storable = db_storable(visit->db, name);
    const bool same = strcmp(storable, recorded) == 0;
    free(storable);
    return same;
}

static void check_broker_login(struct visit *visit)
{
    const struct broker_settings *broker = &visit->settings->broker;
    const char *vhost = text_at(visit->facts, "vhost");
    struct error err;
    if (broker->urls.count == 0) {
        find(visit, "broker_login", LEVEL_NOTICE, "broker.url is not set, so the broker was not asked",
             "Give doctor the relay's settings, with -c.", NULL);
    } else if (vhost && !is_recorded_as(visit, broker->urls.url[0].vhost, vhost)) {
        error_set(&err, ERROR_CONFIG, "this database publishes to vhost '%s', but broker.url names vhost '%s'", vhost,
                  broker->urls.url[0].vhost);
        find(visit, "broker_login", LEVEL_CRITICAL, err.message,
             "Correct broker.url. Only to move to that vhost, stop every relay and run this.",
             "psql -c 'SELECT outbox.forget_vhost()'");
    } else if ((visit->broker = broker_open_any(broker, &(size_t){0}, "outbox-relay doctor", &err))) {
        find(visit, "broker_login", LEVEL_OK, NULL, NULL, NULL);
    } else if (strstr(err.message, "ACCESS_REFUSED")) {
        find(visit, "broker_login", LEVEL_CRITICAL, err.message, "Correct the user and password in broker.url.", NULL);
    } else if (strstr(err.message, "NOT_ALLOWED")) {
        find(visit, "broker_login", LEVEL_CRITICAL, err.message,
             "Create the vhost, or give the user permissions in it.", NULL);
    } else {
        find(visit, "broker_login", LEVEL_CRITICAL, err.message,
             "Check that RabbitMQ is up, and that broker.url and the TLS settings are right.", NULL);
    }
}

/* The facts hold a finding for each exchange in use, to be kept if the broker bears it out. Without a broker
 * to ask, the relay's latest attempt has the word. */
static void check_exchanges(struct visit *visit)
{
    size_t i;
    json_t *use;
    json_array_foreach (json_object_get(visit->facts, "exchanges"), i, use) {
        struct error err;
        bool exists = !json_is_true(json_object_get(use, "was_missing"));
        if (visit->broker && !broker_has_exchange(visit->broker, text_at(use, "name"), &exists, &err)) {
            find(visit, "exchange", LEVEL_WARNING, err.message, "The exchanges could not be checked.", NULL);
            return;
        }
        json_t *finding = json_object_get(use, exists ? "if_present" : "if_missing");
        if (json_is_object(finding))
            json_array_append(visit->findings, finding);
    }
}

static void check_topology(struct visit *visit)
{
    struct error err;
    json_t *list =
        visit->broker ? broker_declare(visit->broker, &visit->settings->topology, false, &err) : json_array();
    if (!list)
        find(visit, "topology", LEVEL_CRITICAL, err.message, "Correct the topology in the settings.", NULL);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (declaration_problem(item))
            find(visit, "topology", LEVEL_WARNING, declaration_problem(item), declaration_advice(item),
                 "outbox-relay topology plan");
    }
    json_decref(list);
}

json_t *doctor_examine(const struct settings *settings)
{
    static void (*const CHECKS[])(struct visit *) = {check_connection,   check_schema,    check_pooler,
                                                     check_broker_login, check_exchanges, check_topology};
    struct visit visit = {.settings = settings, .findings = json_array()};
    for (size_t i = 0; i < COUNT_OF(CHECKS); i++)
        CHECKS[i](&visit);
    broker_close(visit.broker, true);
    db_close(visit.db);
    json_decref(visit.facts);
    return visit.findings;
}
