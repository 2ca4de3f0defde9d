#include "config/settings.h"

#include <stdlib.h>
#include <string.h>
#include <uriparser/Uri.h>

#include "base/address.h"
#include "base/log.h"

#define FIELD(member) .offset = offsetof(struct settings, member)

#define SECOND INT64_C(1000)
#define HOUR (3600 * SECOND)
#define YEAR (HOUR * 24 * 365)
#define MIB (INT64_C(1) << 20)

static const char *const WAKE_MODES[] = {[WAKE_LISTEN] = "listen", [WAKE_POLL] = "poll", NULL};

#define MEMBER(type, member) .offset = offsetof(struct type, member)

static const struct record_type EXCHANGES = {
    sizeof(struct exchange_spec),
    (const struct setting[]){
        {"name", SETTING_TEXT, MEMBER(exchange_spec, name), .fallback = ""},
        {"type", SETTING_CHOICE, MEMBER(exchange_spec, type), .choices = EXCHANGE_TYPES},
        {"alternate", SETTING_TEXT, MEMBER(exchange_spec, alternate), .fallback = ""},
        {0},
    },
    topology_check_exchange};

static const struct record_type QUEUES = {
    sizeof(struct queue_spec),
    (const struct setting[]){
        {"name", SETTING_TEXT, MEMBER(queue_spec, name), .fallback = ""},
        {"type", SETTING_CHOICE, MEMBER(queue_spec, type), .choices = QUEUE_TYPES},
        {"ttl", SETTING_DURATION, MEMBER(queue_spec, ttl_ms), .min = 1, .max = 10 * YEAR},
        {"max_length", SETTING_INT, MEMBER(queue_spec, max_length), .min = 1, .max = INT32_MAX},
        {"priority", SETTING_INT, MEMBER(queue_spec, priority), .min = 1, .max = 255},
        {"single_active_consumer", SETTING_BOOL, MEMBER(queue_spec, single_active_consumer)},
        {"delivery_limit", SETTING_INT, MEMBER(queue_spec, delivery_limit), .min = 1, .max = INT32_MAX},
        {"dead_letter", SETTING_TEXT, MEMBER(queue_spec, dead_letter), .fallback = ""},
        {"shards", SETTING_INT, MEMBER(queue_spec, shards), .min = 2, .max = 64},
        {"warn_depth", SETTING_INT, MEMBER(queue_spec, warn_depth), .min = 1, .max = INT32_MAX},
        {"hold_depth", SETTING_INT, MEMBER(queue_spec, hold_depth), .min = 1, .max = INT32_MAX},
        {0},
    },
    topology_check_queue};

static const struct record_type BINDINGS = {
    sizeof(struct binding_spec),
    (const struct setting[]){
        {"exchange", SETTING_TEXT, MEMBER(binding_spec, exchange), .fallback = ""},
        {"queue", SETTING_TEXT, MEMBER(binding_spec, queue), .fallback = ""},
        {"routing_key", SETTING_TEXT, MEMBER(binding_spec, routing_key), .fallback = "#"},
        {0},
    },
    topology_check_binding};

static bool is_address(const char *text, struct error *err)
{
    return address_parse(text, &(struct address){0}, err);
}

static bool is_uri_reference(const char *text, struct error *err)
{
    UriUriA uri;
    if (uriParseSingleUriA(&uri, text, NULL) != URI_SUCCESS)
        return error_set(err, ERROR_CONFIG, "\"%s\" is not a URI reference such as \"/shop/orders\"", text);
    uriFreeUriMembersA(&uri);
    return true;
}

const struct setting SETTINGS[] = {
    {"database.url", SETTING_TEXT, FIELD(database.url), .fallback = ""},
    {"database.password_file", SETTING_FILE, FIELD(database.password_file), .fallback = ""},
    {"database.timeout", SETTING_DURATION, FIELD(database.timeout_ms), .fallback = "30s", .min = SECOND, .max = HOUR},

    {"broker.url", SETTING_AMQP_URLS, FIELD(broker.urls)},
    {"broker.password_file", SETTING_FILE, FIELD(broker.password_file), .fallback = ""},
    {"broker.ca_file", SETTING_FILE, FIELD(broker.ca_file), .fallback = ""},
    {"broker.cert_file", SETTING_FILE, FIELD(broker.cert_file), .fallback = ""},
    {"broker.key_file", SETTING_FILE, FIELD(broker.key_file), .fallback = ""},
    {"broker.heartbeat", SETTING_DURATION, FIELD(broker.heartbeat_ms), .fallback = "10s", .min = SECOND, .max = HOUR},
    {"broker.connect_timeout", SETTING_DURATION, FIELD(broker.connect_timeout_ms), .fallback = "5s", .min = 100,
     .max = HOUR},
    {"broker.confirm_timeout", SETTING_DURATION, FIELD(broker.confirm_timeout_ms), .fallback = "30s", .min = 100,
     .max = HOUR},
    {"broker.delayed_exchanges", SETTING_NAMES, FIELD(broker.delayed_exchanges)},

    {"relay.name", SETTING_TEXT, FIELD(relay_name), .fallback = ""},
    {"relay.key_header", SETTING_TEXT, FIELD(key_header), .fallback = "x-ordering-key", .max = UINT8_MAX},
    {"relay.wake", SETTING_CHOICE, FIELD(wake), .fallback = "listen", .choices = WAKE_MODES},
    {"relay.poll_interval", SETTING_DURATION, FIELD(poll_interval_ms), .fallback = "100ms", .min = 1,
     .max = 60 * SECOND},
    {"relay.window_events", SETTING_INT, FIELD(window_events), .fallback = "16384", .min = 1, .max = 1000000},
    {"relay.window_bytes", SETTING_SIZE, FIELD(window_bytes), .fallback = "16MiB", .min = 65536, .max = 4096 * MIB},

    {"retry.max_attempts", SETTING_INT, FIELD(retry.fallback.max_attempts), .fallback = "16", .min = 1, .max = 1000},
    {"retry.initial_delay", SETTING_DURATION, FIELD(retry.fallback.initial_delay_ms), .fallback = "1s", .min = 1,
     .max = YEAR},
    {"retry.multiplier", SETTING_REAL, FIELD(retry.fallback.multiplier), .fallback = "2", .min = 1, .max = 100},
    {"retry.max_delay", SETTING_DURATION, FIELD(retry.fallback.max_delay_ms), .fallback = "1h", .min = 1, .max = YEAR},
    {"retry.jitter", SETTING_REAL, FIELD(retry.fallback.jitter), .fallback = "0.2", .min = 0, .max = 1},
    {"retry.delays", SETTING_DURATIONS, FIELD(retry.fallback.delays), .min = 1, .max = YEAR},
    {"retry.overrides", SETTING_OVERRIDES, FIELD(retry)},

    {"topology.exchanges", SETTING_RECORDS, FIELD(topology.exchanges), .record = &EXCHANGES},
    {"topology.queues", SETTING_RECORDS, FIELD(topology.queues), .record = &QUEUES},
    {"topology.bindings", SETTING_RECORDS, FIELD(topology.bindings), .record = &BINDINGS},
    {"dead_letters.queues", SETTING_NAMES, FIELD(dead_letter_queues)},
    {"inbox.queues", SETTING_NAMES, FIELD(inbox_queues)},
    {"inbox.keep", SETTING_DURATION, FIELD(inbox_keep_ms), .fallback = "30d", .min = SECOND, .max = 100 * YEAR},
    {"inbox.keep_payloads", SETTING_DURATION, FIELD(inbox_keep_payloads_ms), .min = SECOND, .max = 100 * YEAR},

    {"history.max_size", SETTING_SIZE, FIELD(history_max_bytes), .min = MIB, .max = MIB << 30},
    {"history.keep", SETTING_DURATION, FIELD(history_keep_ms), .fallback = "7d", .min = 0, .max = 100 * YEAR},
    {"idempotency.keep", SETTING_DURATION, FIELD(idempotency_keep_ms), .fallback = "7d", .min = SECOND,
     .max = 100 * YEAR},
    {"audit.keep", SETTING_DURATION, FIELD(audit_keep_ms), .fallback = "365d", .min = SECOND, .max = 100 * YEAR},

    {"cloudevents.source", SETTING_TEXT, FIELD(cloudevents_source), .fallback = "", .max = 1024,
     .check = is_uri_reference},
    {"cloudevents.prefix", SETTING_TEXT, FIELD(cloudevents_prefix), .fallback = "cloudEvents_", .max = 64},
    {"http.listen", SETTING_TEXT, FIELD(http_listen), .fallback = "", .check = is_address},

    {"log.level", SETTING_CHOICE, FIELD(log_level), .fallback = "info", .choices = LOG_LEVEL_NAMES},
    {"log.format", SETTING_CHOICE, FIELD(log_format), .fallback = "text", .choices = LOG_FORMAT_NAMES},
    {0},
};

_Static_assert(COUNT_OF(SETTINGS) <= SETTINGS_MAX, "raise SETTINGS_MAX");

const struct setting *setting_named(const char *name)
{
    for (const struct setting *setting = SETTINGS; setting->name; setting++) {
        if (strcmp(setting->name, name) == 0)
            return setting;
    }
    return NULL;
}

void *settings_field(const struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
}

void *settings_policy_field(const struct backoff *policy, const struct setting *setting)
{
    const size_t offset = setting->offset - offsetof(struct settings, retry.fallback);
    return offset < sizeof *policy && setting->type != SETTING_OVERRIDES ? (char *)policy + offset : NULL;
}

const char *settings_origin(const struct settings *settings, const char *name)
{
    return settings->origin[setting_named(name) - SETTINGS];
}

bool names_include(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (strcmp(json_string_value(json_array_get(names, i)), name) == 0)
            return true;
    }
    return false;
}

struct settings *settings_share(struct settings *settings)
{
    settings->sharers++;
    return settings;
}

void settings_free(struct settings *settings)
{
    if (!settings || settings->sharers-- > 0)
        return;
    for (const struct setting *setting = SETTINGS; setting->name; setting++) {
        setting_clear(setting, settings_field(settings, setting));
        free(settings->origin[setting - SETTINGS]);
    }
    free(settings);
}
