/* Connecting an outbox table that the application already writes to. Each returns SQL, which the caller frees. */
#pragma once

#include <jansson.h>

#include "db/db.h"

/* The last three may be NULL; see outbox.adopt_script. */
struct adoption {
    const char *table;
    json_t *mapping;
    const char *unsent;
    const char *order_by;
    const char *afterwards;
};

/* A new mapping, for a layout that is well known. */
json_t *adopt_preset(const char *name, struct error *err);

char *adopt_script(struct db *db, const struct adoption *adoption, struct error *err);
char *adopt_undo_script(struct db *db, const char *table, struct error *err);

/* Fails with ERROR_BUSY, and changes nothing, rather than keep writers queued behind its wait for a lock.
 * `taken_over` is how many events were made of existing rows, or negative unless the table was newly adopted. */
bool adopt_run(struct db *db, const char *script, int64_t *taken_over, struct error *err);
