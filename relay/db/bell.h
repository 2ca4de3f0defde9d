/* Lets writers wake the relay, by LISTEN on a connection of its own; see outbox.ring.
 *
 * The bell never fails. When it cannot work it does not arm, and the relay polls. */
#pragma once

#include "db/db.h"

/* bell_tend must be called this often, or the server takes the relay for frozen. */
enum { BELL_TEND_MS = 1000 };

struct bell *bell_new(const struct database_settings *settings, bool wanted);
void bell_free(struct bell *bell);

/* Connects, or keeps the connection alive. Either may leave the bell disarmed. */
void bell_tend(struct bell *bell);

/* Once this returns true, whatever a later read does not see will ring. */
bool bell_arm(struct bell *bell);
void bell_disarm(struct bell *bell);
bool bell_is_armed(const struct bell *bell);

/* Disarms the bell if it has rung, or if its connection is lost. */
void bell_check(struct bell *bell);

/* Readable when bell_check has something to do; -1 while disarmed. */
int bell_socket(const struct bell *bell);
