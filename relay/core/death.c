#include "core/death.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/macros.h"

#define MAX_TTL_MS INT64_C(315360000000)
#define YEAR_9999_S INT64_C(253370764800)

static const struct {
    const char *cause;
    const char *words;
} DEATHS[] = {
    {"rejected", "was rejected by a consumer of"},
    {"expired", "outlived its time in"},
    {"maxlen", "was pushed out of the full"},
    {"delivery_limit", "was delivered too often, and never acknowledged, from"},
};

bool header_dies_with_message(const char *name, size_t length)
{
    static const char *const NAMES[] = {"CC",           "BCC", "x-death", "x-delivery-count", "x-acquired-count",
                                        REDRIVES_HEADER};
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

static json_t *within(int64_t number, int64_t max)
{
    return number >= 0 && number <= max ? json_integer(number) : json_null();
}

json_t *death_judge(const struct reading *reading, const char *found_in, const struct retry_rules *rules,
                    uint32_t random)
{
    json_t *death = json_array_get(json_object_get(reading->headers, "x-death"), 0);
    const char *queue = text_or(json_object_get(death, "queue"), "");
    size_t kind = 0;
    while (kind < COUNT_OF(DEATHS) && strcmp(DEATHS[kind].cause, text_or(json_object_get(death, "reason"), "")) != 0)
        kind++;
    const json_int_t redrives = json_integer_value(json_object_get(reading->headers, REDRIVES_HEADER));
    const int attempts = (int)MIN(MAX(redrives, 0), 100000) + 1;

    if (reading->malformed || !*queue || strlen(queue) > UINT8_MAX || kind == COUNT_OF(DEATHS))
        return json_pack("{sssssosiso}", "queue", found_in, "cause", "malformed", "reason",
                         json_sprintf("found in '%s' with %s", found_in,
                                      reading->malformed ? "properties that cannot be read"
                                                         : "no x-death header that says where and why it died"),
                         "attempts", attempts, "headers", headers_to_keep(reading->headers, NULL));

    json_t *headers = headers_to_keep(reading->headers, death);
    const struct backoff *policy =
        backoff_for(rules, text_or(json_object_get(headers, ORIGIN_HEADER_PREFIX "exchange"), ""),
                    text_or(json_object_get(headers, ORIGIN_HEADER_PREFIX "routing-key"), ""));
    const json_t *time = json_object_get(death, "time");
    return json_pack(
        "{sssssosisosososo}", "queue", queue, "cause", DEATHS[kind].cause, "reason",
        json_sprintf("it %s queue '%s'", DEATHS[kind].words, queue), "attempts", attempts, "delay_ms",
        within(backoff_delay_ms(policy, attempts, random), INT64_MAX), "died_at",
        within(json_is_integer(time) ? json_integer_value(time) : -1, YEAR_9999_S), "ttl_ms",
        within(strtoll(text_or(json_object_get(death, "original-expiration"), "-1"), NULL, 10), MAX_TTL_MS), "headers",
        headers);
}
