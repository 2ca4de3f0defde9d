/* Who leads. Each is one call of a function in sql/functions/lease. */
#pragma once

#include "db/db.h"

/* outbox.heartbeat lets a standby take over after six seconds of silence. The leader stops a second sooner. */
enum { LEASE_MS = 5000 };

struct heartbeat {
    const char *relay_id;
    const char *relay_name;
    const char *vhost;
    const char *broker_state;
    const char *broker_detail; /* or NULL */
    bool is_new_session;
    bool is_leading; /* as far as the relay knows */
};

/* Fails with ERROR_CONFIG if the database publishes to another vhost. */
bool lease_heartbeat(struct db *db, const struct heartbeat *heartbeat, bool *leading, struct error *err);
bool lease_resign(struct db *db, const char *relay_id, struct error *err);

/* Draws a new epoch, and returns once nothing from an earlier one can still commit. */
bool lease_begin_term(struct db *db, const char *relay_id, int64_t *epoch, struct error *err);
