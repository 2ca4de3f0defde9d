/* What this process has done since it started. Any thread may add to them, or read them. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "core/verdict.h"

enum { DELAY_BUCKETS = 15 };

/* The upper bound of each bucket. The last has none. */
extern const int64_t DELAY_BOUNDS_MS[DELAY_BUCKETS];

struct counters {
    _Atomic int64_t published[DELAY_BUCKETS]; /* by the delay from falling due to the confirm */
    _Atomic int64_t total_delay_ms;
    _Atomic int64_t expired;
    _Atomic int64_t failed[CAUSE_COUNT];
    _Atomic int64_t sent_to_review;
    _Atomic int64_t received;
    _Atomic int64_t dead_letters;
};

void counters_add_published(struct counters *counters, const int64_t *delays_ms, size_t count);
