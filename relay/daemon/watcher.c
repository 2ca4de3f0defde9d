#include "daemon/watcher.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "broker/declare.h"
#include "broker/inspect.h"
#include "daemon/consumer.h"
#include "daemon/outage.h"
#include "daemon/relay.h"
#include "db/intake.h"

/* Each look doubles as the heartbeat. */
enum { LOOK_MS = 1000, TICK_MS = 100 };

struct watcher {
    struct relay *relay;
    json_t *queues;
    struct db *db;
    struct broker *broker;
    size_t next_url;
};

bool watcher_declare(struct broker *broker, const struct settings *settings, struct error *err)
{
    json_t *list = broker_declare(broker, &settings->topology, true, err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (declaration_conflicts(item))
            log_error("topology_conflict", LOG_STR("name", json_string_value(json_object_get(item, "name"))),
                      LOG_STR("reason", json_string_value(json_object_get(item, "problem"))));
    }
    const bool ok = list != NULL;
    json_decref(list);
    return ok;
}

static json_t *queues_to_watch(const struct settings *settings)
{
    json_t *watched = topology_watched_queues(&settings->topology);
    json_t *consumed = consumer_queues(settings);
    for (size_t i = 0; i < json_array_size(consumed); i++)
        json_array_append_new(watched, json_pack("{sO}", "name", json_array_get(consumed, i)));
    json_decref(consumed);
    return watched;
}

static bool look_at_queues(struct watcher *watcher, struct error *err)
{
    const struct relay *relay = watcher->relay;
    if (json_array_size(watcher->queues) > 0 && !watcher->broker) {
        char *name = xasprintf("outbox-relay %s watcher", relay->name);
        watcher->broker = broker_open_any(&relay->settings->broker, &watcher->next_url, name, err);
        free(name);
        if (!watcher->broker || !watcher_declare(watcher->broker, relay->settings, err))
            return false;
    }
    for (size_t i = 0; i < json_array_size(watcher->queues) && !relay->stopping; i++) {
        json_t *queue = json_array_get(watcher->queues, i);
        struct queue_state state;
        if (!broker_look_at_queue(watcher->broker, json_string_value(json_object_get(queue, "name")), &state, err))
            return false;
        json_object_set_new(queue, "present", json_boolean(state.exists));
        json_object_set_new(queue, "depth", state.counted ? json_integer(state.depth) : json_null());
        json_object_set_new(queue, "consumers", state.counted ? json_integer(state.consumers) : json_null());
    }
    return true;
}

static bool report(struct watcher *watcher, struct error *err)
{
    const struct database_settings *database = &watcher->relay->settings->database;
    return (watcher->db || (watcher->db = db_open(database, "watcher", database->timeout_ms, err))) &&
           (watcher->relay->stopping || intake_depths(watcher->db, watcher->relay->name, watcher->queues, err));
}

static void hang_up(struct watcher *watcher, bool polite)
{
    broker_close(watcher->broker, polite);
    db_close(watcher->db);
    watcher->broker = NULL;
    watcher->db = NULL;
}

void *watcher_run(void *relay_pointer)
{
    struct relay *relay = relay_pointer;
    struct watcher watcher = {.relay = relay, .queues = queues_to_watch(relay->settings)};
    struct outage outage = {0};
    for (int64_t look_at_ms = 0; !relay->stopping; clock_sleep_ms(TICK_MS)) {
        struct error err;
        if (!relay_is_leading(relay)) {
            hang_up(&watcher, true);
        } else if (clock_now_ms() < look_at_ms) {
            continue;
        } else if (!look_at_queues(&watcher, &err) || !report(&watcher, &err)) {
            hang_up(&watcher, false);
            look_at_ms = outage_note(&outage, "watching_interrupted", &err);
        } else if (json_array_size(watcher.queues) == 0) {
            break; /* that one report cleared what earlier settings had left */
        } else {
            look_at_ms = clock_now_ms() + LOOK_MS - TICK_MS;
        }
    }
    hang_up(&watcher, true);
    json_decref(watcher.queues);
    return NULL;
}
