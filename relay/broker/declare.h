/* Compares the topology in the settings with a broker, and adds what is missing. It never deletes. */
#pragma once

#include "broker/connection.h"

/* Returns topology_declarations, each with a "status" and perhaps a "problem". The status is "exists", "missing",
 * "created", "conflict" or "refused". For a binding, which AMQP cannot look up, it is "unknown", "ensured", or
 * "skipped" because of a problem with its exchange. */
json_t *broker_declare(struct broker *broker, const struct topology *topology, bool apply, struct error *err);

/* The broker's words, or NULL if all is well. */
const char *declaration_problem(const json_t *declaration);

/* For one with a problem: whether that is a lack of permission, and what to do. */
bool declaration_was_refused(const json_t *declaration);
const char *declaration_advice(const json_t *declaration);
