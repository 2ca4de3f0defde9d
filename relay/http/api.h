/* The calls that the console's page makes. Each takes a JSON object, and is an operation from ops/. */
#pragma once

#include <jansson.h>

#include "db/db.h"

/* NULL if there is no such call. */
const struct api_call *api_call_named(const char *name);

/* Returns JSON text, which the caller frees. `actor` goes into the audit log. */
char *api_run(const struct api_call *call, struct db *db, const char *actor, json_t *input, struct error *err);
