#include "daemon/handover.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "broker/inspect.h"
#include "broker/receiver.h"

/* A former leader may need this long to reach the database again, and store what it holds. */
enum { GRACE_MS = 5000 };

/* Without the right to, waiting is all that is left. */
static bool ask_for(struct broker *broker, const char *queue, struct error *err)
{
    char *name = receiver_handover_queue(queue);
    const bool ok = broker_delete_empty_queue(broker, name, err) || err->kind != ERROR_UNAVAILABLE;
    free(name);
    return ok;
}

bool handover_step(struct handover *handover, struct broker *broker, const json_t *queues, bool *clear,
                   struct error *err)
{
    if (!handover->since_ms)
        handover->since_ms = clock_now_ms();
    const int64_t waited_ms = clock_now_ms() - handover->since_ms;
    bool taken = false;
    handover->overdue = NULL;
    for (size_t i = 0; i < json_array_size(queues) && waited_ms < GRACE_MS + 3 * broker_heartbeat_ms(broker); i++) {
        const char *queue = json_string_value(json_array_get(queues, i));
        struct queue_state state;
        if (!broker_look_at_queue(broker, queue, &state, err))
            return false;
        if (state.consumers == 0 && !state.silent)
            continue;
        if (!handover->waited)
            log_info("waiting_for_other_consumer", LOG_STR("queue", queue));
        taken = true;
        if (waited_ms < GRACE_MS)
            continue;
        handover->overdue = queue;
        if (!ask_for(broker, queue, err))
            return false;
    }

    /* A consumer that has just left may still be storing its last delivery, so it gets one step more. */
    *clear = !taken && !handover->waited;
    handover->waited = taken;
    return true;
}
