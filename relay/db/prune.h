/* Deletes what has outlived its retention, a small batch at a time. */
#pragma once

#include "db/db.h"

/* 0 means no limit for history_bytes and inbox_payloads_ms. */
struct retention {
    int64_t history_ms;
    int64_t history_bytes;
    int64_t idempotency_ms;
    int64_t audit_ms;
    int64_t inbox_ms;
    int64_t inbox_payloads_ms;
};

enum { PRUNE_CHORES = 8 };

/* The position before the first batch of a chore, and after the last. */
#define PRUNE_REST INT64_MIN

/* Does a batch of one chore, numbered from 0. */
bool prune_batch(struct db *db, size_t chore, const struct retention *keep, int64_t *position, struct error *err);
