/* Which ids of outbox.event are still to be read.
 *
 * Ids do not commit in order, so this is a set of ranges: the gaps among the ids seen so far, and everything
 * above them. A gap is forgotten once every transaction that could fill it has ended and a later read has
 * found it empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* When new ids make more ranges than this, neighbours are merged. That only makes reads cover more. */
enum { CURSOR_MAX_RANGES = 16384 };

struct id_range {
    int64_t first;
    int64_t last;
};

struct cursor *cursor_new(void);
void cursor_free(struct cursor *cursor);

/* What the next read must cover, in ascending order and in one snapshot. */
const struct id_range *cursor_ranges(const struct cursor *cursor, size_t *count);
bool cursor_has_gaps(const struct cursor *cursor);
bool cursor_will_read(const struct cursor *cursor, int64_t id);

/* Takes the ascending ids that a read found. `complete` says that no limit cut it short. */
void cursor_advance(struct cursor *cursor, const int64_t *ids, size_t count, bool complete);

/* Takes ascending ids that are back in the table, and must be read again. */
void cursor_revisit(struct cursor *cursor, const int64_t *ids, size_t count);

/* Takes the names of all transactions that hold a write lock on the table, listed after the latest read. */
void cursor_note_writers(struct cursor *cursor, const char *const *names, size_t count);
