/* When a failed event is tried again. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BACKOFF_MAX_DELAYS = 32 };

#define BACKOFF_GIVE_UP (-1)

struct ladder {
    size_t count;
    int64_t ms[BACKOFF_MAX_DELAYS];
};

struct backoff {
    int64_t max_attempts;
    int64_t initial_delay_ms;
    int64_t max_delay_ms;
    double multiplier;
    double jitter;        /* the largest share by which a delay is shortened */
    struct ladder delays; /* if it has any, they replace the four above, and the last repeats */
};

struct backoff_rule {
    char *exchange;    /* NULL for any */
    char *routing_key; /* a topic pattern, or NULL for any */
    struct backoff policy;
};

struct retry_rules {
    struct backoff fallback;
    struct backoff_rule *overrides; /* the first that matches wins */
    size_t override_count;
};

const struct backoff *backoff_for(const struct retry_rules *rules, const char *exchange, const char *routing_key);

/* The wait after failed attempt number `attempt`, counted from 1, or BACKOFF_GIVE_UP. */
int64_t backoff_delay_ms(const struct backoff *policy, int attempt, uint32_t random);

/* The longest that any policy goes on retrying. */
int64_t backoff_horizon_ms(const struct retry_rules *rules);

/* As a topic exchange matches: '*' stands for one word and '#' for any number of them. */
bool topic_matches(const char *pattern, const char *routing_key);
