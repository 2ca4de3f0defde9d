#include "core/death.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/macros.h"

#define MAX_TTL_MS INT64_C(315360000000)
#define YEAR_9999_MS INT64_C(253370764800000)

static const struct {
    const char *cause;
    const char *words;
} DEATHS[] = {
    {"rejected", "was rejected by a consumer of"},
    {"expired", "outlived its time in"},
    {"maxlen", "was pushed out of the full"},
    {"delivery_limit", "was delivered too often, and never acknowledged, from"},
};

/* Frameworks that give up on a message publish it to an error queue themselves, and say where it came from. */
static const struct {
    const char *name;
    const char *exchange_header; /* NULL if the other header names a queue */
    const char *header;
    bool is_url;
} FRAMEWORKS[] = {
    {"Spring AMQP", "x-original-exchange", "x-original-routingKey", false},
    {"MassTransit", NULL, "MT-Fault-InputAddress", true},
    {"NServiceBus", NULL, "NServiceBus.FailedQ", false},
    {"Rebus", NULL, "rbs2-source-queue", false},
};

bool header_dies_with_message(const char *name, size_t length)
{
    static const char *const NAMES[] = {
        "CC", "BCC", "x-death", "x-delivery-count", "x-acquired-count", REDRIVES_HEADER, EXPIRES_HEADER};
    static const char *const PREFIXES[] = {"x-first-death-", "x-last-death-"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (length == strlen(NAMES[i]) && memcmp(name, NAMES[i], length) == 0)
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
        if (length >= strlen(PREFIXES[i]) && memcmp(name, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    }
    return false;
}

static const char *text_or(const json_t *value, const char *fallback)
{
    return json_is_string(value) ? json_string_value(value) : fallback;
}

static json_t *headers_to_keep(json_t *headers, json_t *death)
{
    json_t *kept = json_object();
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value) {
        if (!header_dies_with_message(name, strlen(name)))
            json_object_set(kept, name, value);
    }
    if (death && !json_object_get(headers, REDRIVES_HEADER)) {
        json_object_set_new(kept, ORIGIN_HEADER_PREFIX "exchange",
                            json_string(text_or(json_object_get(death, "exchange"), "")));
        json_object_set_new(kept, ORIGIN_HEADER_PREFIX "routing-key",
                            json_string(text_or(json_array_get(json_object_get(death, "routing-keys"), 0), "")));
    }
    return kept;
}

static json_t *latest_death(const struct reading *reading)
{
    return json_array_get(json_object_get(reading->headers, "x-death"), 0);
}

static bool says(const json_t *death, const char *field, const char *text)
{
    return strcmp(text_or(json_object_get(death, field), ""), text) == 0;
}

/* -1 if the message had no TTL of its own. */
static int64_t ttl_ms_of(const json_t *death)
{
    const char *text = text_or(json_object_get(death, "original-expiration"), "");
    const int64_t ttl_ms = *text && !text[strspn(text, "0123456789")] ? strtoll(text, NULL, 10) : -1;
    return ttl_ms <= MAX_TTL_MS ? ttl_ms : -1;
}

const char *death_expiration(const struct reading *reading, const char *queue)
{
    const json_t *death = latest_death(reading);
    return says(death, "reason", "expired") && says(death, "queue", queue) && ttl_ms_of(death) >= 0
               ? json_string_value(json_object_get(death, "original-expiration"))
               : NULL;
}

static bool died_in_one_of(const json_t *death, const json_t *queues)
{
    for (size_t i = 0; i < json_array_size(queues); i++) {
        if (says(death, "queue", json_string_value(json_array_get(queues, i))))
            return true;
    }
    return false;
}

/* The reason "expired" proves nothing. A queue's TTL gives it too, and so does a backoff queue, where the TTL is a
 * wait and no limit on the message's life. What is known is that the TTL began before the death. */
static json_t *end_of_life(const struct reading *reading, struct dead_letter_queue found_in)
{
    const json_t *death = latest_death(reading);
    const int64_t ttl_ms = ttl_ms_of(death);
    const int64_t stamped_ms = json_integer_value(json_object_get(reading->headers, EXPIRES_HEADER));
    /* In whole seconds, and of the first such death if there were several. */
    const int64_t died_at_s = json_integer_value(json_object_get(death, "time"));
    if (ttl_ms < 0)
        return json_null();
    if (stamped_ms > 0 && stamped_ms < YEAR_9999_MS)
        return json_integer(stamped_ms);
    if ((says(death, "reason", "expired") && !died_in_one_of(death, found_in.sources)) || died_at_s <= 0 ||
        died_at_s >= YEAR_9999_MS / 1000 || json_integer_value(json_object_get(death, "count")) != 1)
        return json_null();
    return json_integer((died_at_s + 1) * 1000 + ttl_ms);
}

static int attempts_of(const struct reading *reading)
{
    const json_int_t redrives = json_integer_value(json_object_get(reading->headers, REDRIVES_HEADER));
    return (int)MIN(MAX(redrives, 0), 100000) + 1;
}

/* Takes over the routing key and the reason. */
static json_t *for_review(const struct reading *reading, const char *exchange, json_t *routing_key, const char *cause,
                          json_t *reason)
{
    return json_pack("{sssosssosiso}", "exchange", exchange, "routing_key", routing_key, "cause", cause, "reason",
                     reason, "attempts", attempts_of(reading), "headers", headers_to_keep(reading->headers, NULL));
}

static json_t *judge_without_death(const struct reading *reading, const char *found_in)
{
    for (size_t i = 0; i < COUNT_OF(FRAMEWORKS) && !reading->malformed; i++) {
        const char *exchange_header = FRAMEWORKS[i].exchange_header;
        const char *exchange = exchange_header ? text_or(json_object_get(reading->headers, exchange_header), NULL) : "";
        const char *key = text_or(json_object_get(reading->headers, FRAMEWORKS[i].header), NULL);
        if (!exchange || !key)
            continue;
        size_t length = FRAMEWORKS[i].is_url ? strcspn(key, "?") : strlen(key);
        const char *slash = FRAMEWORKS[i].is_url ? memrchr(key, '/', length) : NULL;
        if (slash) {
            length -= (size_t)(slash + 1 - key);
            key = slash + 1;
        }
        if (strlen(exchange) <= UINT8_MAX && length <= UINT8_MAX && (*exchange || length > 0))
            return for_review(reading, exchange, json_stringn(key, length), "republished",
                              json_sprintf("%s gave up on it, and moved it to '%s'", FRAMEWORKS[i].name, found_in));
    }
    return for_review(reading, "", json_string(found_in), "malformed",
                      json_sprintf("found in '%s' with %s; before a retry, name its consumer's queue with review edit "
                                   "--set-routing-key",
                                   found_in,
                                   reading->malformed ? "properties that cannot be read"
                                                      : "no x-death header that says where and why it died"));
}

json_t *death_judge(const struct reading *reading, struct dead_letter_queue found_in, const struct retry_rules *rules,
                    uint32_t random)
{
    json_t *death = latest_death(reading);
    const char *queue = text_or(json_object_get(death, "queue"), "");
    size_t kind = 0;
    while (kind < COUNT_OF(DEATHS) && !says(death, "reason", DEATHS[kind].cause))
        kind++;
    if (reading->malformed || !*queue || strlen(queue) > UINT8_MAX || kind == COUNT_OF(DEATHS))
        return judge_without_death(reading, found_in.name);

    json_t *headers = headers_to_keep(reading->headers, death);
    const struct backoff *policy =
        backoff_for(rules, text_or(json_object_get(headers, ORIGIN_HEADER_PREFIX "exchange"), ""),
                    text_or(json_object_get(headers, ORIGIN_HEADER_PREFIX "routing-key"), ""));
    json_t *expires_at_ms = end_of_life(reading, found_in);
    int64_t delay_ms = backoff_delay_ms(policy, attempts_of(reading), random);
    /* That bound can be a second late. Waiting as much longer keeps a short TTL from starting afresh. */
    if (delay_ms != BACKOFF_GIVE_UP && says(death, "reason", "expired") && !json_is_null(expires_at_ms) &&
        !json_object_get(reading->headers, EXPIRES_HEADER))
        delay_ms += 1000;
    return json_pack("{sssssssosisososo}", "exchange", "", "routing_key", queue, "cause", DEATHS[kind].cause, "reason",
                     json_sprintf("it %s queue '%s'", DEATHS[kind].words, queue), "attempts", attempts_of(reading),
                     "delay_ms", delay_ms == BACKOFF_GIVE_UP ? json_null() : json_integer(delay_ms), "expires_at_ms",
                     expires_at_ms, "headers", headers);
}
