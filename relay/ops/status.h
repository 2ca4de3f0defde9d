/* The state of the whole outbox, in bounded time however large it is. */
#pragma once

#include <jansson.h>

#include "db/db.h"

enum level { LEVEL_OK, LEVEL_NOTICE, LEVEL_WARNING, LEVEL_CRITICAL };

extern const char *const LEVEL_NAMES[];

/* The "level" of a row of outbox.health, and the worst of an array of them. */
enum level level_of(const json_t *check);
enum level worst_level(const json_t *checks);

/* {level, database, at, relays, totals, minutes, health}, with the last hour in `minutes`. */
json_t *status_read(struct db *db, struct error *err);
