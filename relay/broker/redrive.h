/* The properties of a dead letter that is sent again.
 *
 * The database has them twice: as they came, with types that JSON lacks, and the headers as JSON, which an operator
 * may have edited. What the JSON leaves unchanged goes out as it came. */
#pragma once

#include <jansson.h>

#include "broker/wire.h"
#include "core/event.h"

/* Replaces *properties with those that the event came with, and removes from `headers` each that these have
 * already. It changes nothing, and fails, if they cannot be read. */
bool redrive_restore(amqp_pool_t *pool, const struct event *event, json_t *headers,
                     amqp_basic_properties_t *properties);

/* Adds the rest of the JSON's headers, and the count of re-drives. It leaves room for one more. */
void redrive_add_headers(amqp_pool_t *pool, const struct event *event, amqp_table_t rest, amqp_table_t *headers);
