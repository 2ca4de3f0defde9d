/* Single questions and requests to the broker. These are for a connection with no channels open. */
#pragma once

#include "broker/connection.h"

struct queue_state {
    bool exists;
    bool silent;  /* it did not answer */
    bool counted; /* false then, or if the user may not look */
    int64_t depth;
    int64_t consumers;
};

bool broker_has_exchange(struct broker *broker, const char *name, bool *exists, struct error *err);
bool broker_look_at_queue(struct broker *broker, const char *name, struct queue_state *state, struct error *err);
bool broker_delete_empty_queue(struct broker *broker, const char *name, struct error *err);
