/* Which ids of outbox.event are still to be read.
 *
 * Ids do not commit in order, so this is a set of ranges: the gaps among the ids seen so far, and everything
 * above them. A gap is forgotten once every transaction that could fill it has ended and a later read has
 * found it empty.
 *
 * A long transaction would keep the gap of every rollback open, and make each read slower. So such a writer is
 * watched instead: the gaps that only watched writers could fill lie dormant, until one of them ends. */
#pragma once

#include "core/ranges.h"

enum {
    /* When new ids make more ranges than this, neighbours are merged. That only makes reads cover more. */
    CURSOR_MAX_RANGES = 16384,
    /* Reading this many gaps costs about as much as asking after a writer. */
    CURSOR_FEW_GAPS = 32,
};

struct open_writer {
    const char *name;
    int64_t xid; /* 0 if it has none yet, or has just ended */
};

/* A writer is watched once it keeps more than `few_gaps` open. */
struct cursor *cursor_new(size_t few_gaps);
void cursor_free(struct cursor *cursor);

/* What the next read must cover, in ascending order and in one snapshot. */
const struct ranges *cursor_ranges(const struct cursor *cursor);
bool cursor_has_gaps(const struct cursor *cursor);

/* Every id above it is still to be read. INT64_MIN at first. */
int64_t cursor_highest_seen(const struct cursor *cursor);

/* Whether the next read or a later one covers this id. */
bool cursor_will_read(const struct cursor *cursor, int64_t id);

/* The writers to ask after, between each read and its cursor_advance. */
const int64_t *cursor_watched_xids(const struct cursor *cursor, size_t *count);

/* Takes one of those whose outcome a new snapshot can see. Returns true if the read must be dropped, because it
 * may have passed over that writer's events. */
bool cursor_writer_ended(struct cursor *cursor, int64_t xid);

/* Takes the ascending ids that a read found. `complete` says that no limit cut it short. */
void cursor_advance(struct cursor *cursor, const int64_t *ids, size_t count, bool complete);

/* Takes ascending ids that are back in the table, and must be read again. */
void cursor_revisit(struct cursor *cursor, const int64_t *ids, size_t count);

/* Takes all transactions that hold a write lock on the table, listed after the latest read. */
void cursor_note_writers(struct cursor *cursor, const struct open_writer *listed, size_t count);
