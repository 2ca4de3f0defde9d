/* Deletes what has outlived its retention, a small batch at a time. */
#pragma once

#include "db/db.h"

enum prunable { PRUNE_HISTORY, PRUNE_IDEMPOTENCY_KEYS, PRUNE_AUDIT, PRUNE_INBOX };

/* The position before the first batch, and after the last. */
#define PRUNE_REST INT64_MIN

bool prune_batch(struct db *db, enum prunable what, int64_t keep_ms, int64_t *position, struct error *err);
bool prune_tidy(struct db *db, struct error *err);
