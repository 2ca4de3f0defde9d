#include "core/ranges.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"

void ranges_clear(struct ranges *ranges)
{
    free(ranges->range);
    *ranges = (struct ranges){0};
}

void ranges_append(struct ranges *ranges, int64_t first, int64_t last)
{
    if (first > last)
        return;
    struct id_range *previous = ranges->count ? &ranges->range[ranges->count - 1] : NULL;
    if (previous && first - 1 <= previous->last) {
        previous->last = MAX(previous->last, last);
        return;
    }
    if (ranges->count == ranges->capacity) {
        ranges->capacity = 2 * ranges->capacity + 4;
        ranges->range = xreallocarray(ranges->range, ranges->capacity, sizeof *ranges->range);
    }
    ranges->range[ranges->count++] = (struct id_range){first, last};
}

void ranges_absorb(struct ranges *ranges, struct ranges *other)
{
    if (other->count == 0)
        return;
    struct ranges both = {0};
    for (size_t i = 0, j = 0; i < ranges->count || j < other->count;) {
        const bool own = j == other->count || (i < ranges->count && ranges->range[i].first < other->range[j].first);
        const struct id_range next = own ? ranges->range[i++] : other->range[j++];
        ranges_append(&both, next.first, next.last);
    }
    ranges_clear(ranges);
    ranges_clear(other);
    *ranges = both;
}

/* The position of the first range that reaches this id. */
static size_t locate(const struct ranges *ranges, int64_t id)
{
    size_t low = 0;
    for (size_t high = ranges->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (ranges->range[middle].last < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t ranges_count_above(const struct ranges *ranges, int64_t id)
{
    return id == INT64_MAX ? 0 : ranges->count - locate(ranges, id + 1);
}

struct ranges ranges_split_above(struct ranges *ranges, int64_t id)
{
    struct ranges above = {0};
    const size_t kept = ranges->count - ranges_count_above(ranges, id);
    for (size_t i = kept; i < ranges->count; i++)
        ranges_append(&above, ranges->range[i].first, ranges->range[i].last);
    ranges->count = kept;
    return above;
}

void ranges_coarsen(struct ranges *ranges, size_t limit)
{
    struct id_range *range = ranges->range;
    for (uint64_t distance = 4; ranges->count > limit; distance *= 2) {
        size_t kept = 0;
        for (size_t i = 1; i < ranges->count; i++) {
            if ((uint64_t)range[i].first - (uint64_t)range[kept].last < distance)
                range[kept].last = range[i].last;
            else
                range[++kept] = range[i];
        }
        ranges->count = kept + 1;
    }
}

bool ranges_contain(const struct ranges *ranges, int64_t id)
{
    const size_t at = locate(ranges, id);
    return at < ranges->count && ranges->range[at].first <= id;
}
