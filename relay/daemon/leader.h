/* Keeps the lease, or stands by for it, with a heartbeat on a connection of its own. */
#pragma once

#include "daemon/outage.h"
#include "daemon/relay.h"
#include "db/db.h"

struct leader {
    struct relay *relay;
    struct db *db;
    enum { ROLE_UNKNOWN, ROLE_STANDBY, ROLE_LEADER } role;
    bool has_worked;
    struct outage outage;
};

/* Sends a heartbeat, and gives the time of the next. Fails only on what waiting cannot mend: a schema that
 * this program cannot use, another vhost, or a role without the rights to start. */
bool leader_beat(struct leader *leader, int64_t *next_at_ms, struct error *err);

/* Closes the connection, and with `resign` lets a standby take over at once. */
void leader_hang_up(struct leader *leader, bool resign);
