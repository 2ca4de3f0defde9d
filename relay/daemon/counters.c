#include "daemon/counters.h"

#include <sys/param.h>

const int64_t DELAY_BOUNDS_MS[DELAY_BUCKETS] = {5,    10,    25,    50,     100,    250,     500,      1000,
                                                2500, 10000, 30000, 120000, 600000, 3600000, INT64_MAX};

void counters_add_published(struct counters *counters, const int64_t *delays_ms, size_t count)
{
    int64_t events[DELAY_BUCKETS] = {0};
    int64_t total_ms = 0;
    for (size_t i = 0; i < count; i++) {
        size_t bucket = 0;
        while (delays_ms[i] > DELAY_BOUNDS_MS[bucket])
            bucket++;
        events[bucket]++;
        total_ms += MAX(delays_ms[i], 0);
    }
    for (size_t bucket = 0; bucket < DELAY_BUCKETS; bucket++)
        counters->published[bucket] += events[bucket];
    counters->total_delay_ms += total_ms;
}
