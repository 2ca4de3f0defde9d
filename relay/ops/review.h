/* Looking at the review table and acting on it. Results are JSON text, which the caller frees; ages in it
 * are in seconds. */
#pragma once

#include "ops/filter.h"

/* Events chosen for an action, in ascending order of id. */
struct selection {
    size_t count;
    int64_t *ids;
    size_t *sizes;
};

enum review_action { REVIEW_RETRY, REVIEW_DISCARD, REVIEW_RESTORE, REVIEW_EDIT };

/* NULL leaves a part as it is. */
struct edit {
    const char *exchange;
    const char *routing_key;
    const char *headers;
    const char *payload;
    const char *payload_base64;
    struct span payload_bytes;
};

/* An array, oldest first. */
char *review_list(struct db *db, const struct filter *filter, int64_t limit, struct error *err);
char *review_groups(struct db *db, const struct filter *filter, int64_t limit, struct error *err);

/* An array of the events with the filter's ids or message ids, wherever they are, each with all that is known. */
char *review_show(struct db *db, const struct filter *filter, struct error *err);

/* An array of the latest actions that match the filter's ids, message ids and times, oldest first. */
char *review_log(struct db *db, const struct filter *filter, int64_t limit, struct error *err);

/* With `discarded` it looks among the discarded events. */
bool review_select(struct db *db, const struct filter *filter, bool discarded, int64_t limit,
                   struct selection *selection, struct error *err);
void selection_clear(struct selection *selection);

/* An array of {name, note} for the filter's ids and message ids that the selection has no event for. */
char *review_absent(struct db *db, const struct filter *filter, bool discarded, const struct selection *selection,
                    struct error *err);

/* How many of the events from `first` on make a batch: at most `max`, and not too many bytes. */
size_t selection_batch(const struct selection *selection, size_t first, size_t max);

/* One transaction. Returns an array of {name, note} for the events that it could not act on. */
char *review_act(struct db *db, enum review_action action, const int64_t *ids, size_t count, const struct edit *edit,
                 const struct author *author, struct error *err);

/* Writes those still in review as JSON Lines. */
bool review_export(struct db *db, const int64_t *ids, size_t count, FILE *out, struct error *err);
