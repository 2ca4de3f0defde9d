#include "core/cursor.h"

#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

#include "base/memory.h"

struct writer {
    char *name;
    int64_t above; /* it had no lock when this id had been drawn, so its own ids are higher */
    UT_hash_handle hh;
};

struct cursor {
    struct id_range *ranges;
    size_t count;
    int64_t highest_seen;
    int64_t highest_at_listing; /* highest_seen when the writers were last listed */
    int64_t final_through;      /* no open transaction has an id up to here */
    struct writer *writers;
};

/* Builds the next set of ranges from pieces given in order of their first id. */
struct builder {
    struct id_range *ranges;
    size_t count;
};

static struct builder builder_for(size_t capacity)
{
    return (struct builder){.ranges = xreallocarray(NULL, capacity, sizeof(struct id_range))};
}

static void append(struct builder *next, int64_t first, int64_t last)
{
    if (first > last)
        return;
    struct id_range *previous = next->count ? &next->ranges[next->count - 1] : NULL;
    if (previous && first - 1 <= previous->last)
        previous->last = MAX(previous->last, last);
    else
        next->ranges[next->count++] = (struct id_range){first, last};
}

static void merge_closer_than(struct builder *next, uint64_t distance)
{
    size_t kept = 0;
    for (size_t i = 1; i < next->count; i++) {
        if ((uint64_t)next->ranges[i].first - (uint64_t)next->ranges[kept].last < distance)
            next->ranges[kept].last = next->ranges[i].last;
        else
            next->ranges[++kept] = next->ranges[i];
    }
    next->count = kept + 1;
}

/* Merging has unsettled events read again. If that read merged as well, no read would ever get past them, so
 * the usual limit applies only when there are new ids. */
static void replace_ranges(struct cursor *cursor, struct builder *next, bool any_new_ids)
{
    const size_t limit = (size_t)CURSOR_MAX_RANGES * (any_new_ids ? 1 : 4);
    for (uint64_t distance = 4; next->count > limit; distance *= 2)
        merge_closer_than(next, distance);
    free(cursor->ranges);
    cursor->ranges = next->ranges;
    cursor->count = next->count;
}

struct cursor *cursor_new(void)
{
    struct cursor *cursor = xcalloc(1, sizeof *cursor);
    cursor->highest_seen = cursor->highest_at_listing = cursor->final_through = INT64_MIN;
    struct builder everything = builder_for(1);
    append(&everything, INT64_MIN + 1, INT64_MAX);
    replace_ranges(cursor, &everything, false);
    return cursor;
}

static void free_writers(struct writer *writers)
{
    struct writer *writer = writers;
    HASH_CLEAR(hh, writers);
    while (writer) {
        struct writer *next = writer->hh.next;
        free(writer->name);
        free(writer);
        writer = next;
    }
}

void cursor_free(struct cursor *cursor)
{
    free_writers(cursor->writers);
    free(cursor->ranges);
    free(cursor);
}

const struct id_range *cursor_ranges(const struct cursor *cursor, size_t *count)
{
    *count = cursor->count;
    return cursor->ranges;
}

bool cursor_has_gaps(const struct cursor *cursor)
{
    return cursor->count > 1 || (cursor->count == 1 && cursor->ranges[0].first <= cursor->highest_seen);
}

static int locate(const void *key, const void *element)
{
    const int64_t id = *(const int64_t *)key;
    const struct id_range *range = element;
    return (id > range->last) - (id < range->first);
}

bool cursor_will_read(const struct cursor *cursor, int64_t id)
{
    return bsearch(&id, cursor->ranges, cursor->count, sizeof *cursor->ranges, locate) != NULL;
}

void cursor_advance(struct cursor *cursor, const int64_t *ids, size_t count, bool complete)
{
    const int64_t last_found = count ? ids[count - 1] : INT64_MIN;
    const int64_t done_through = complete ? cursor->final_through : MIN(cursor->final_through, last_found);
    const bool any_new_ids = last_found > cursor->highest_seen;
    cursor->highest_seen = MAX(cursor->highest_seen, last_found);

    struct builder next = builder_for(cursor->count + count);
    size_t at = 0;
    for (size_t i = 0; i < cursor->count; i++) {
        const struct id_range range = cursor->ranges[i];
        int64_t before = MAX(range.first - 1, done_through);
        for (; at < count && ids[at] <= range.last; at++) {
            if (ids[at] > before) {
                append(&next, before + 1, ids[at] - 1);
                before = ids[at];
            }
        }
        if (before < range.last)
            append(&next, before + 1, range.last);
    }
    replace_ranges(cursor, &next, any_new_ids);
}

void cursor_revisit(struct cursor *cursor, const int64_t *ids, size_t count)
{
    struct builder next = builder_for(cursor->count + count);
    for (size_t at = 0, i = 0; at < count || i < cursor->count;) {
        if (i == cursor->count || (at < count && ids[at] < cursor->ranges[i].first)) {
            append(&next, ids[at], ids[at]);
            at++;
        } else {
            append(&next, cursor->ranges[i].first, cursor->ranges[i].last);
            i++;
        }
    }
    replace_ranges(cursor, &next, false);
}

void cursor_note_writers(struct cursor *cursor, const char *const *names, size_t count)
{
    struct writer *open = NULL;
    int64_t final_through = cursor->highest_seen;
    for (size_t i = 0; i < count; i++) {
        struct writer *known;
        HASH_FIND_STR(cursor->writers, names[i], known);
        struct writer *writer = xcalloc(1, sizeof *writer);
        writer->name = xstrdup(names[i]);
        writer->above = known ? known->above : cursor->highest_at_listing;
        HASH_ADD_KEYPTR(hh, open, writer->name, strlen(writer->name), writer);
        final_through = MIN(final_through, writer->above);
    }
    free_writers(cursor->writers);
    cursor->writers = open;
    cursor->highest_at_listing = cursor->highest_seen;
    cursor->final_through = final_through;
}
