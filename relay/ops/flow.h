/* Pausing, resuming and replaying. */
#pragma once

#include "ops/filter.h"

/* Where a replay has got to. Starts out zeroed. */
struct replay_position {
    bool started;
    int64_t settled_at;
    int64_t id;
};

/* A NULL exchange means everything. `changed` is false if it already was as asked. */
bool flow_set_paused(struct db *db, bool paused, const char *exchange, const struct author *author, bool *changed,
                     struct error *err);

/* A JSON array of the pauses in force. The caller frees it. */
char *flow_pauses(struct db *db, struct error *err);

bool replay_count(struct db *db, const struct filter *filter, int64_t limit, int64_t *count, struct error *err);

/* One transaction of at most `max` events. None replayed means that none is left. */
bool replay_batch(struct db *db, const struct filter *filter, bool new_ids, const struct author *author, size_t max,
                  struct replay_position *position, size_t *replayed, struct error *err);
