/* The thread that consumes the inbox's queues and the dead-letter queues into the database, while this relay leads.
 *
 * It acknowledges only what has been committed, and subscribes only once the database has shown that it takes
 * messages. It stores what it holds before it stops, whether for a lost lease, new settings or an exit. */
#pragma once

#include "daemon/relay.h"

/* An array of the names of the queues to consume, the inbox's first. The others are dead_letters.queues, and each
 * dead-letter queue of the topology that only the inbox's queues lead to. */
json_t *consumer_queues(const struct settings *settings);

/* These two keep a share of the settings, and copy the relay's name. */
struct consumer *consumer_new(struct relay *relay, struct settings *settings);
void consumer_reload(struct consumer *consumer, struct settings *settings);
void consumer_free(struct consumer *consumer);

/* Takes the consumer, and ends when the relay is exiting. */
void *consumer_run(void *consumer);

/* For any thread. Adds what has gone wrong to a row for outbox.note_depths. */
void consumer_describe(struct consumer *consumer, json_t *queue);
