/* A set of ids, as ascending ranges that do not touch. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct id_range {
    int64_t first;
    int64_t last;
};

/* All zeros is the empty set. */
struct ranges {
    struct id_range *range;
    size_t count;
    size_t capacity;
};

void ranges_clear(struct ranges *ranges);

/* Adds the ids from first to last, if there are any. No range in the set may start after `first`. */
void ranges_append(struct ranges *ranges, int64_t first, int64_t last);

/* Adds all of `other`, and clears it. */
void ranges_absorb(struct ranges *ranges, struct ranges *other);

/* Takes out the ranges that reach above this id, and returns them. */
struct ranges ranges_split_above(struct ranges *ranges, int64_t id);
size_t ranges_count_above(const struct ranges *ranges, int64_t id);

/* Joins the nearest neighbours, and so adds the ids between them, until at most `limit` ranges are left. */
void ranges_coarsen(struct ranges *ranges, size_t limit);

bool ranges_contain(const struct ranges *ranges, int64_t id);
