/* Every setting, its value, and the table that declares it. */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "base/error.h"
#include "config/amqp_url.h"
#include "config/topology.h"
#include "core/backoff.h"

enum { SETTINGS_MAX = 64, BROKER_MAX_URLS = 16 };

enum wake_mode { WAKE_LISTEN, WAKE_POLL };

struct amqp_urls {
    size_t count;
    struct amqp_url url[BROKER_MAX_URLS];
};

struct database_settings {
    char *url;
    char *password_file;
    int64_t timeout_ms;
};

struct broker_settings {
    struct amqp_urls urls;
    char *password_file;
    char *ca_file;
    char *cert_file;
    char *key_file;
    int64_t heartbeat_ms;
    int64_t connect_timeout_ms;
    int64_t confirm_timeout_ms;
    json_t *delayed_exchanges; /* an array of names, or NULL */
};

struct settings {
    struct database_settings database;
    struct broker_settings broker;
    struct retry_rules retry;
    struct topology topology;
    json_t *inbox_queues;       /* an array of names, or NULL */
    json_t *dead_letter_queues; /* likewise */
    int64_t inbox_keep_ms;
    int64_t inbox_keep_payloads_ms; /* 0 means as long as inbox_keep_ms */
    char *key_header;
    char *cloudevents_source;
    char *cloudevents_prefix;
    char *http_listen;
    char *relay_name;
    int64_t wake; /* enum wake_mode */
    int64_t poll_interval_ms;
    int64_t window_events;
    int64_t window_bytes;
    int64_t history_keep_ms;
    int64_t history_max_bytes; /* 0 means no limit */
    int64_t idempotency_keep_ms;
    int64_t audit_keep_ms;
    int64_t log_level;  /* enum log_level */
    int64_t log_format; /* enum log_format */

    char *origin[SETTINGS_MAX]; /* per row of SETTINGS: "file:line" or a variable's name; NULL for the default */
    atomic_int sharers;         /* owners besides the first */
};

enum setting_type {
    SETTING_TEXT,
    SETTING_FILE, /* the path of a readable file, or empty */
    SETTING_CHOICE,
    SETTING_BOOL,
    SETTING_INT,
    SETTING_REAL,
    SETTING_DURATION,
    SETTING_SIZE,
    SETTING_DURATIONS,
    SETTING_AMQP_URLS,
    SETTING_NAMES,
    SETTING_RECORDS,
    SETTING_OVERRIDES,
};

struct setting {
    const char *name;
    enum setting_type type;
    size_t offset;
    const char *fallback;
    int64_t min;
    int64_t max;
    const char *const *choices;
    const struct record_type *record;
    bool (*check)(const char *text, struct error *err); /* of a text that is not empty */
};

/* The groups in a list of records. A member without a fallback is 0 unless set. */
struct record_type {
    size_t size;
    const struct setting *members;
    bool (*check)(const struct topology *topology, const void *record, struct error *err);
};

/* Ends with a row that has no name. */
extern const struct setting SETTINGS[];

const struct setting *setting_named(const char *name);
bool setting_is_list(const struct setting *setting);

/* Gives each setting of a table that has a fallback that value. */
bool settings_set_defaults(const struct setting *table, void *base, struct error *err);

/* Reads a value into `field`. A list is cleared first, and then takes one item a call. */
bool setting_parse(const struct setting *setting, void *field, const char *text, struct error *err);
void setting_clear(const struct setting *setting, void *field);

/* The value as it would be written in a file. Passwords in broker URLs are hidden. */
json_t *setting_show(const struct setting *setting, const void *field);

void *settings_field(const struct settings *settings, const struct setting *setting);

/* Where a "retry." setting lies in one policy, or NULL if it is not part of a policy. */
void *settings_policy_field(const struct backoff *policy, const struct setting *setting);

/* NULL if the setting has its default. */
const char *settings_origin(const struct settings *settings, const char *name);

/* Whether a list of names, which may be NULL, has this one. */
bool names_include(const json_t *names, const char *name);

/* Adds an owner, who may be another thread. Each owner calls settings_free, and the last call counts. */
struct settings *settings_share(struct settings *settings);
void settings_free(struct settings *settings);
