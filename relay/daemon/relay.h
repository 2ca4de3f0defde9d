/* What the daemon's threads share.
 *
 *     leader      keeps the lease, or stands by for it
 *     pump        reads events into the window, and records outcomes; it also runs the scheduler
 *     publisher   talks to the broker, for one term of the pump
 *     consumer    takes the inbox's messages and dead letters from the broker
 *     watcher     reports the depths of queues
 *     janitor     prunes
 *     sampler     reads the database's figures for /metrics
 *
 * The settings never change under them: a reload stops the threads and starts them again. Only the consumer goes on,
 * with settings of its own, because what it has taken from the broker cannot be handed back unharmed. */
#pragma once

#include <stdatomic.h>

#include "base/thread.h"
#include "base/waker.h"
#include "config/settings.h"
#include "daemon/counters.h"

enum broker_state { BROKER_CONNECTING, BROKER_CONNECTED, BROKER_BLOCKED, BROKER_UNREACHABLE };

struct broker_status {
    enum broker_state state;
    char detail[512];
};

struct relay {
    const struct settings *settings;
    char id[37];
    char *name;

    struct consumer *consumer;

    atomic_bool exiting;
    atomic_bool stopping; /* for a reload too */
    _Atomic int64_t leads_until_ms;
    _Atomic int64_t reaches_database_until_ms;
    _Atomic int64_t beat_at_ms; /* the latest heartbeat that was tried */
    struct counters counters;

    struct waker leader_waker;
    struct waker pump_waker;
    struct waker janitor_waker;
    struct waker sampler_waker;

    pthread_mutex_t status_lock;
    struct broker_status broker;
    json_t *sample;
};

void relay_init(struct relay *relay);
void relay_destroy(struct relay *relay);

/* Only while no thread runs. */
void relay_use_settings(struct relay *relay, const struct settings *settings);

bool relay_is_leading(const struct relay *relay);
bool relay_reaches_database(const struct relay *relay);
void relay_stop(struct relay *relay);

void relay_set_broker_status(struct relay *relay, enum broker_state state, const char *detail);
struct broker_status relay_broker_status(struct relay *relay);
const char *broker_state_name(enum broker_state state);

/* The latest outbox.status(), or NULL while there is none to be had. Each hands over a reference. */
void relay_set_sample(struct relay *relay, json_t *sample);
json_t *relay_sample(struct relay *relay);
