/* Points in time as people type them: "2h" (ago), "now", "today", "yesterday", "14:30", "2025-03-01",
 * "2025-03-01 14:30" or ISO 8601. Without a zone they are in the local one. */
#pragma once

#include "db/db.h"

/* Returns the time in ISO 8601 with its zone. The caller frees it. "Ago" is by the database's clock. */
char *moment_resolve(struct db *db, const char *text, struct error *err);
