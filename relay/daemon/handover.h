/* Takes over the inbox's queues without overtaking the messages that an earlier consumer still holds.
 *
 * A former leader stores what it has, and leaves. If it cannot, it is asked to hand that back; see broker/receiver.h.
 * The broker ends a dead connection after three heartbeats, so a consumer that outlasts those is there to stay. */
#pragma once

#include "broker/connection.h"

/* Starts out zeroed. */
struct handover {
    int64_t since_ms;
    bool waited;
    const char *overdue; /* a queue whose other consumer is taking long to leave, or NULL */
};

/* Call it a few times a second, until it leaves *clear true. */
bool handover_step(struct handover *handover, struct broker *broker, const json_t *queues, bool *clear,
                   struct error *err);
