#include "daemon/watcher.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "broker/declare.h"
#include "broker/inspect.h"
#include "daemon/consumer.h"
#include "daemon/outage.h"
#include "db/intake.h"

enum {
    LOOK_MS = 1000, /* each look doubles as the heartbeat */
    TICK_MS = 100,
    ELECTION_MS = 5000,
};

struct watcher {
    struct relay *relay;
    json_t *queues;
    int64_t *blank_since_ms; /* for each queue, or 0 */
    struct db *db;
    struct broker *broker;
    size_t next_url;
    bool declared;
    bool reported;
    struct outage broker_outage;
    struct outage database_outage;
};

bool watcher_declare(struct broker *broker, const struct settings *settings, struct error *err)
{
    json_t *list = broker_declare(broker, &settings->topology, true, err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (declaration_problem(item))
            log_error(declaration_was_refused(item) ? "topology_refused" : "topology_conflict",
                      LOG_STR("name", json_string_value(json_object_get(item, "name"))),
                      LOG_STR("reason", declaration_problem(item)));
    }
    const bool ok = list != NULL;
    json_decref(list);
    return ok;
}

static void mark(json_t *queues, const char *name, const char *flag)
{
    size_t i = 0;
    while (i < json_array_size(queues) &&
           strcmp(json_string_value(json_object_get(json_array_get(queues, i), "name")), name) != 0)
        i++;
    if (i == json_array_size(queues))
        json_array_append_new(queues, json_pack("{ss}", "name", name));
    json_object_set_new(json_array_get(queues, i), flag, json_true());
}

static json_t *queues_to_watch(const struct settings *settings)
{
    json_t *watched = topology_watched_queues(&settings->topology);
    json_t *consumed = consumer_queues(settings);
    json_t *dead = topology_dead_letter_queues(&settings->topology);
    for (size_t i = 0; i < json_array_size(consumed); i++) {
        mark(watched, json_string_value(json_array_get(consumed, i)), "consumed");
        if (i >= json_array_size(settings->inbox_queues))
            mark(watched, json_string_value(json_array_get(consumed, i)), "dead_letters");
    }
    for (void *at = json_object_iter(dead); at; at = json_object_iter_next(dead, at)) {
        const char *name = json_object_iter_key(at);
        mark(watched, name, "dead_letters");
        if (topology_declares_dead_letter_queue(&settings->topology, name))
            mark(watched, name, "declared");
    }
    json_decref(consumed);
    json_decref(dead);
    return watched;
}

static void hang_up(struct watcher *watcher, bool polite)
{
    broker_close(watcher->broker, polite);
    watcher->broker = NULL;
}

static void close_database(struct watcher *watcher)
{
    db_close(watcher->db);
    watcher->db = NULL;
}

/* The policies go along, so that they are back within a second if their table is emptied. */
static void report(struct watcher *watcher)
{
    const struct relay *relay = watcher->relay;
    const struct database_settings *database = &relay->settings->database;
    struct error err;
    for (size_t i = 0; i < json_array_size(watcher->queues); i++)
        consumer_describe(relay->consumer, json_array_get(watcher->queues, i));
    watcher->reported = !relay->stopping &&
                        (watcher->db || (watcher->db = db_open(database, "watcher", database->timeout_ms, &err))) &&
                        intake_depths(watcher->db, relay->name, watcher->queues, &err) &&
                        intake_policies(watcher->db, relay->settings, &err);
    if (!watcher->reported && !relay->stopping) {
        close_database(watcher);
        outage_note(&watcher->database_outage, "watching_interrupted", &err);
    }
}

/* A queue that does not answer costs the connection, and some seconds. So the database hears of each failure. */
static void lose_broker(struct watcher *watcher, const struct error *err)
{
    hang_up(watcher, false);
    watcher->declared = false;
    outage_note(&watcher->broker_outage, "watching_interrupted", err);
    report(watcher);
}

static bool connect_broker(struct watcher *watcher, struct error *err)
{
    const struct relay *relay = watcher->relay;
    char *name = xasprintf("outbox-relay %s watcher", relay->name);
    if (!watcher->broker)
        watcher->broker = broker_open_any(&relay->settings->broker, &watcher->next_url, name, err);
    free(name);
    return watcher->broker != NULL;
}

/* A queue whose leader is down looks just like one that is missing, or empty and without consumers. So that is not
 * "certain" until it has lasted longer than an election. */
static void note_state(struct watcher *watcher, size_t i, struct queue_state state)
{
    const bool blank = !state.exists || (state.counted && state.depth + state.consumers == 0);
    int64_t *since_ms = &watcher->blank_since_ms[i];
    *since_ms = !blank ? 0 : *since_ms ? *since_ms : clock_now_ms();
    json_object_update_new(json_array_get(watcher->queues, i),
                           json_pack("{sbsososb}", "present", state.exists, "depth",
                                     state.counted ? json_integer(state.depth) : json_null(), "consumers",
                                     state.counted ? json_integer(state.consumers) : json_null(), "certain",
                                     !state.silent && (!blank || clock_now_ms() - *since_ms >= ELECTION_MS)));
}

static const struct queue_state SILENT = {.exists = true, .silent = true};

static void look_at_queues(struct watcher *watcher)
{
    const struct relay *relay = watcher->relay;
    const size_t count = json_array_size(watcher->queues);
    struct error err;
    bool reachable = count > 0 && connect_broker(watcher, &err);
    if (reachable && !watcher->declared &&
        !(watcher->declared = watcher_declare(watcher->broker, relay->settings, &err)))
        lose_broker(watcher, &err);

    for (size_t i = 0; i < count && !relay->stopping; i++) {
        const char *name = json_string_value(json_object_get(json_array_get(watcher->queues, i), "name"));
        struct queue_state state;
        reachable = reachable && connect_broker(watcher, &err);
        const bool answered = reachable && broker_look_at_queue(watcher->broker, name, &state, &err);
        note_state(watcher, i, answered ? state : SILENT);
        if (reachable && !answered)
            lose_broker(watcher, &err);
    }
    if (count > 0 && !reachable)
        outage_note(&watcher->broker_outage, "watching_interrupted", &err);
}

void *watcher_run(void *relay_pointer)
{
    struct relay *relay = relay_pointer;
    struct watcher watcher = {.relay = relay, .queues = queues_to_watch(relay->settings)};
    const size_t count = json_array_size(watcher.queues);
    watcher.blank_since_ms = xcalloc(count + 1, sizeof *watcher.blank_since_ms);
    for (size_t i = 0; i < count; i++)
        note_state(&watcher, i, SILENT);

    /* Without queues, one report clears what earlier settings had left. */
    for (int64_t look_at_ms = 0; !relay->stopping && (count > 0 || !watcher.reported); clock_sleep_ms(TICK_MS)) {
        if (!relay_is_leading(relay)) {
            hang_up(&watcher, true);
            close_database(&watcher);
            watcher.declared = false;
        } else if (clock_now_ms() >= look_at_ms) {
            look_at_queues(&watcher);
            report(&watcher);
            look_at_ms = clock_now_ms() + LOOK_MS - TICK_MS;
        }
    }
    hang_up(&watcher, true);
    close_database(&watcher);
    free(watcher.blank_since_ms);
    json_decref(watcher.queues);
    return NULL;
}
