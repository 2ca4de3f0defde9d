/* AMQP field tables. */
#pragma once

#include <jansson.h>

#include "broker/wire.h"

/* Integers stay integers, other numbers doubles, and null is void. The table borrows its strings from `object`, and
 * everything else from `pool`. It fails on a key that AMQP cannot carry, which rabbitmq-c would send as a corrupt
 * frame. */
bool table_from_json(json_t *object, amqp_pool_t *pool, amqp_table_t *table);

/* The same, without building the JSON, for the usual headers as PostgreSQL prints them: strings that need no
 * escapes. It fails on anything else. The table borrows its strings from `text`. */
bool table_from_plain_json(const char *text, amqp_pool_t *pool, amqp_table_t *table);

/* An empty table that `room` entries can be added to. */
amqp_table_t table_with_room(amqp_pool_t *pool, int room);

/* NULL if there is none. */
const amqp_field_value_t *table_find(const amqp_table_t *table, const char *name);

/* Adds an entry, unless the table has one of that name. It borrows the name, as table_text does the text. */
void table_put(amqp_table_t *table, const char *name, amqp_field_value_t value);
amqp_field_value_t table_text(const char *text);

/* A number of any width, or the one that a text spells. Anything else is 0. */
double table_number(const amqp_field_value_t *field);

bool entry_is_named(const amqp_table_entry_t *entry, const char *name);
