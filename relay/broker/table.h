/* JSON objects as AMQP field tables. Integers stay integers, other numbers doubles, and null is void. */
#pragma once

#include <jansson.h>

#include "broker/wire.h"

/* The table borrows its strings from `object`, and everything else from `pool`. It fails on a key that AMQP
 * cannot carry, which rabbitmq-c would send as a corrupt frame. */
bool table_from_json(json_t *object, amqp_pool_t *pool, amqp_table_t *table);
