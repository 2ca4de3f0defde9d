/* Editing one event as a text file, in the operator's editor. */
#pragma once

#include <jansson.h>

#include "ops/review.h"

/* Room for the largest payload in base64, or in UTF-16. The database has the exact limits. */
enum { EDIT_MAX_FILE_BYTES = 40 << 20 };

struct draft {
    struct edit edit; /* only what the operator changed */
    char *path;
    char *json_bytes; /* a payload that is stored as bytes, if those are JSON */
    char *before;
    char *after;
    json_t *names[2];
    bool changed;
};

/* Takes an event as review_show gives it. Fails if nothing was changed. */
bool draft_edit(struct draft *draft, const json_t *event, struct error *err);

/* If the changes were not `applied`, their file stays, and the error says where. */
void draft_close(struct draft *draft, bool applied, struct error *err);
