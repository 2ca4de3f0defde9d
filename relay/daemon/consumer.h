/* The thread that consumes the inbox's queues and the dead-letter queues into the database, while this relay
 * leads. It acknowledges only what has been committed. */
#pragma once

#include "config/settings.h"

/* An array of the names of the queues to consume, the inbox's first. */
json_t *consumer_queues(const struct settings *settings);

/* Takes a struct relay, and ends when that is stopping. */
void *consumer_run(void *relay);
