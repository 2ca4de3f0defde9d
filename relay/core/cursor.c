#include "core/cursor.h"

#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

#include "base/memory.h"

struct writer {
    char *name;
    int64_t above;       /* it had no lock when this id had been drawn, so its own ids are higher */
    int64_t watched_xid; /* or 0 */
    UT_hash_handle hh;
};

struct cursor {
    size_t few_gaps;
    struct ranges to_read;
    struct ranges dormant;
    int64_t highest_seen;
    int64_t highest_at_listing; /* highest_seen when the writers were last listed */
    int64_t final_through;      /* no open transaction has an id up to here */
    int64_t quiet_through;      /* none but the watched ones has */
    struct writer *writers;
    int64_t *watched_xids;
    size_t watched_count;
};

struct cursor *cursor_new(size_t few_gaps)
{
    struct cursor *cursor = xcalloc(1, sizeof *cursor);
    cursor->few_gaps = few_gaps;
    cursor->highest_seen = cursor->highest_at_listing = cursor->final_through = cursor->quiet_through = INT64_MIN;
    ranges_append(&cursor->to_read, INT64_MIN + 1, INT64_MAX);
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
    free(cursor->watched_xids);
    ranges_clear(&cursor->to_read);
    ranges_clear(&cursor->dormant);
    free(cursor);
}

const struct ranges *cursor_ranges(const struct cursor *cursor)
{
    return &cursor->to_read;
}

bool cursor_has_gaps(const struct cursor *cursor)
{
    return cursor->to_read.count > 0 && cursor->to_read.range[0].first <= cursor->highest_seen;
}

int64_t cursor_highest_seen(const struct cursor *cursor)
{
    return cursor->highest_seen;
}

bool cursor_will_read(const struct cursor *cursor, int64_t id)
{
    return ranges_contain(&cursor->to_read, id) || ranges_contain(&cursor->dormant, id);
}

/* Merging has unsettled events read again. If that read merged as well, no read would ever get past them, so
 * the usual limit applies only when there are new ids. */
static void limit_ranges(struct cursor *cursor, bool any_new_ids)
{
    ranges_coarsen(&cursor->to_read, (size_t)CURSOR_MAX_RANGES * (any_new_ids ? 1 : 4));
}

void cursor_advance(struct cursor *cursor, const int64_t *ids, size_t count, bool complete)
{
    const int64_t last_found = count ? ids[count - 1] : INT64_MIN;
    const int64_t read_through = complete ? INT64_MAX : last_found;
    const int64_t done_through = MIN(cursor->final_through, read_through);
    const int64_t dormant_through = MIN(cursor->quiet_through, read_through);
    const bool any_new_ids = last_found > cursor->highest_seen;
    cursor->highest_seen = MAX(cursor->highest_seen, last_found);

    struct ranges unseen = {0};
    size_t at = 0;
    for (size_t i = 0; i < cursor->to_read.count; i++) {
        const struct id_range range = cursor->to_read.range[i];
        int64_t before = MAX(range.first - 1, done_through);
        for (; at < count && ids[at] <= range.last; at++) {
            if (ids[at] > before) {
                ranges_append(&unseen, before + 1, ids[at] - 1);
                before = ids[at];
            }
        }
        if (before < range.last)
            ranges_append(&unseen, before + 1, range.last);
    }

    ranges_clear(&cursor->to_read);
    cursor->to_read = ranges_split_above(&unseen, dormant_through);
    limit_ranges(cursor, any_new_ids);
    ranges_absorb(&cursor->dormant, &unseen);
    ranges_coarsen(&cursor->dormant, CURSOR_MAX_RANGES);
    ranges_clear(&unseen);
}

void cursor_revisit(struct cursor *cursor, const int64_t *ids, size_t count)
{
    struct ranges back = {0};
    for (size_t i = 0; i < count; i++)
        ranges_append(&back, ids[i], ids[i]);
    ranges_absorb(&cursor->to_read, &back);
    limit_ranges(cursor, false);
}

static void list_watched(struct cursor *cursor)
{
    cursor->watched_xids = xreallocarray(cursor->watched_xids, HASH_COUNT(cursor->writers) + 1, sizeof(int64_t));
    cursor->watched_count = 0;
    for (const struct writer *writer = cursor->writers; writer; writer = writer->hh.next) {
        if (writer->watched_xid)
            cursor->watched_xids[cursor->watched_count++] = writer->watched_xid;
    }
}

const int64_t *cursor_watched_xids(const struct cursor *cursor, size_t *count)
{
    *count = cursor->watched_count;
    return cursor->watched_xids;
}

/* Returns whether that woke any gap. */
static bool stop_watching(struct cursor *cursor, struct writer *writer)
{
    struct ranges woken = ranges_split_above(&cursor->dormant, writer->above);
    const bool any = woken.count > 0;
    ranges_absorb(&cursor->to_read, &woken);
    writer->watched_xid = 0;
    cursor->quiet_through = MIN(cursor->quiet_through, writer->above);
    return any;
}

bool cursor_writer_ended(struct cursor *cursor, int64_t xid)
{
    struct writer *writer = cursor->writers;
    while (writer && writer->watched_xid != xid)
        writer = writer->hh.next;
    const bool any_woken = writer && stop_watching(cursor, writer);
    list_watched(cursor);
    return any_woken;
}

/* A writer that is listed for the first time will most likely be gone by the next read. */
static int64_t xid_to_watch(const struct cursor *cursor, const struct writer *known, int64_t xid)
{
    if (!known || known->watched_xid)
        return known ? known->watched_xid : 0;
    return ranges_count_above(&cursor->to_read, known->above) > cursor->few_gaps + 1 ? xid : 0;
}

void cursor_note_writers(struct cursor *cursor, const struct open_writer *listed, size_t count)
{
    struct writer *open = NULL;
    int64_t final_through = cursor->highest_seen;
    int64_t quiet_through = cursor->highest_seen;
    for (size_t i = 0; i < count; i++) {
        struct writer *known;
        HASH_FIND_STR(cursor->writers, listed[i].name, known);
        struct writer *writer = xcalloc(1, sizeof *writer);
        writer->name = xstrdup(listed[i].name);
        writer->above = known ? known->above : cursor->highest_at_listing;
        writer->watched_xid = xid_to_watch(cursor, known, listed[i].xid);
        HASH_ADD_KEYPTR(hh, open, writer->name, strlen(writer->name), writer);
        final_through = MIN(final_through, writer->above);
        if (!writer->watched_xid)
            quiet_through = MIN(quiet_through, writer->above);
        if (known)
            known->watched_xid = 0;
    }
    for (struct writer *gone = cursor->writers; gone; gone = gone->hh.next) {
        if (gone->watched_xid)
            stop_watching(cursor, gone);
    }
    free_writers(cursor->writers);
    cursor->writers = open;
    cursor->highest_at_listing = cursor->highest_seen;
    cursor->final_through = final_through;
    cursor->quiet_through = quiet_through;
    list_watched(cursor);
}
