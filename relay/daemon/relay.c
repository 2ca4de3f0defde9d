#include "daemon/relay.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

void relay_init(struct relay *relay)
{
    *relay = (struct relay){.status_lock = PTHREAD_MUTEX_INITIALIZER, .beat_at_ms = clock_now_ms()};
    uuid_t id;
    uuid_generate_random(id);
    uuid_unparse_lower(id, relay->id);
    waker_open(&relay->leader_waker);
    waker_open(&relay->pump_waker);
    waker_open(&relay->janitor_waker);
    waker_open(&relay->sampler_waker);
}

void relay_destroy(struct relay *relay)
{
    waker_close(&relay->leader_waker);
    waker_close(&relay->pump_waker);
    waker_close(&relay->janitor_waker);
    waker_close(&relay->sampler_waker);
    json_decref(relay->sample);
    free(relay->name);
}

void relay_use_settings(struct relay *relay, const struct settings *settings)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    free(relay->name);
    relay->name = *settings->relay_name ? xstrdup(settings->relay_name) : xasprintf("%s:%d", host, getpid());
    relay->settings = settings;
    log_configure((enum log_level)settings->log_level, (enum log_format)settings->log_format);
}

bool relay_is_leading(const struct relay *relay)
{
    return clock_now_ms() < relay->leads_until_ms;
}

bool relay_reaches_database(const struct relay *relay)
{
    return clock_now_ms() < relay->reaches_database_until_ms;
}

void relay_stop(struct relay *relay)
{
    relay->stopping = true;
    waker_wake(&relay->leader_waker);
    waker_wake(&relay->pump_waker);
    waker_wake(&relay->janitor_waker);
    waker_wake(&relay->sampler_waker);
}

void relay_set_broker_status(struct relay *relay, enum broker_state state, const char *detail)
{
    pthread_mutex_lock(&relay->status_lock);
    const bool changed = relay->broker.state != state;
    relay->broker.state = state;
    (void)snprintf(relay->broker.detail, sizeof relay->broker.detail, "%s", detail);
    text_mend_utf8(relay->broker.detail);
    pthread_mutex_unlock(&relay->status_lock);
    if (changed)
        waker_wake(&relay->leader_waker);
}

struct broker_status relay_broker_status(struct relay *relay)
{
    pthread_mutex_lock(&relay->status_lock);
    const struct broker_status status = relay->broker;
    pthread_mutex_unlock(&relay->status_lock);
    return status;
}

const char *broker_state_name(enum broker_state state)
{
    static const char *const NAMES[] = {
        [BROKER_CONNECTING] = "connecting",
        [BROKER_CONNECTED] = "connected",
        [BROKER_BLOCKED] = "blocked",
        [BROKER_UNREACHABLE] = "unreachable",
    };
    return NAMES[state];
}

void relay_set_sample(struct relay *relay, json_t *sample)
{
    pthread_mutex_lock(&relay->status_lock);
    json_decref(relay->sample);
    relay->sample = sample;
    pthread_mutex_unlock(&relay->status_lock);
}

json_t *relay_sample(struct relay *relay)
{
    pthread_mutex_lock(&relay->status_lock);
    json_t *sample = json_deep_copy(relay->sample);
    pthread_mutex_unlock(&relay->status_lock);
    return sample;
}
