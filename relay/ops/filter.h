/* Which events an operation is about, and who asks for it. */
#pragma once

#include "db/db.h"

/* Every part that is set must hold. Of the ids and message ids, one must. */
struct filter {
    int64_t *ids;
    size_t id_count;
    const char **message_ids;
    size_t message_id_count;
    const char *exchange;
    const char *routing_key;       /* a topic pattern */
    const char *exact_routing_key; /* only for the review table */
    const char *ordering_key;
    char *since; /* from moment_resolve */
    char *until;
    const char *cause;
    const char *source;
};

struct author {
    const char *actor;
    const char *reason; /* or NULL */
};

/* Adds six parameters: message_ids, exchange, routing_key, ordering_key, since and until. */
void filter_for_history(const struct filter *filter, struct params *params);

/* Adds nine: ids, those six, cause and source. */
void filter_for_review(const struct filter *filter, struct params *params);

/* Adds two: reason and actor. */
void author_add(const struct author *author, struct params *params);

void params_ids(struct params *params, const int64_t *ids, size_t count);

void filter_clear(struct filter *filter);
