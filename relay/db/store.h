/* The leader's reads and moves. Each is one call of a function in sql/functions/relay. */
#pragma once

#include "core/cursor.h"
#include "core/window.h"
#include "db/db.h"

enum { STORE_MAX_BATCH = 1024 };

struct store {
    struct db *db;
    int64_t epoch; /* a move under any but the latest fails with ERROR_DEPOSED */
    const char *relay_name;
};

struct batch {
    size_t count;
    bool complete; /* no limit cut the read short */
    struct event *events[STORE_MAX_BATCH];
    int64_t ids[STORE_MAX_BATCH];
    int64_t first_aside_ids[STORE_MAX_BATCH];
};

struct id_list {
    int64_t *ids; /* ascending; the caller frees them */
    size_t count;
};

struct outlook {
    int64_t next_due_in_ms; /* or NEVER */
    bool any_lines;         /* some key has events set aside */
    bool all_paused;
    int64_t recalls; /* a change means: drop what has been read and not yet sent */
};

/* Reads what the cursor covers. The caller owns the events. Their first_aside_ids are looked up only if
 * `any_lines`. A read that may have passed over a watched writer's events comes back empty and incomplete. */
bool store_fetch(const struct store *store, struct cursor *cursor, struct load limit, bool any_lines,
                 struct batch *batch, struct error *err);
bool store_list_writers(const struct store *store, struct cursor *cursor, struct error *err);
bool store_ids_between(const struct store *store, struct id_range range, size_t max, struct id_list *found,
                       struct error *err);

/* For these three, the events must be in ascending order of id.
 * store_settle tells how long each event had been due when it was resolved.
 * store_fail sends an event with a delay of BACKOFF_GIVE_UP to review. */
bool store_settle(const struct store *store, struct event *const *events, size_t count, enum outcome outcome,
                  int64_t *delays_ms, struct error *err);
bool store_fail(const struct store *store, struct event *const *events, const int64_t *delays_ms, size_t count,
                struct error *err);
bool store_park(const struct store *store, struct event *const *events, size_t count, struct error *err);

/* Holds back the event's destination for as long as the event has no outcome. */
bool store_stall(const struct store *store, int64_t event_id, struct error *err);

bool store_outlook(const struct store *store, struct outlook *outlook, struct error *err);
bool store_release(const struct store *store, char *const *ready_keys, size_t key_count, struct load limit,
                   struct id_list *released, struct error *err);
