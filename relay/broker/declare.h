/* Compares the topology in the settings with a broker, and adds what is missing. It never deletes. */
#pragma once

#include "broker/connection.h"

/* Returns topology_declarations, each with a "status" and perhaps a "problem". The status is "exists",
 * "missing" (only without `apply`), "created", "conflict", or for a binding, which AMQP cannot look up,
 * "unknown" or "ensured". */
json_t *broker_declare(struct broker *broker, const struct topology *topology, bool apply, struct error *err);

bool declaration_conflicts(const json_t *declaration);
