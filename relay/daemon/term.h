/* A term is one stretch of publishing, on one database connection and one broker connection.
 *
 * Whatever goes wrong with either ends it. What was confirmed is recorded if that is still possible, and
 * the rest is dropped: it is still in outbox.event, and the next term starts from the head of the table. */
#pragma once

#include "core/cursor.h"
#include "core/window.h"
#include "daemon/outage.h"
#include "daemon/relay.h"
#include "db/store.h"

/* What a term hands on to the next. Only the publisher uses it. */
struct legacy {
    size_t next_url;
    size_t careful; /* see lanes_new */
    bool connection_was_lost;
    struct outage broker_outage;
};

struct term {
    struct relay *relay;
    struct legacy *legacy;

    /* The pump's own. */
    struct store store;
    struct cursor *cursor;
    bool any_lines; /* false only if no key has events set aside */

    /* Shared by the pump and the publisher. */
    pthread_mutex_t lock;
    struct window *window;
    int64_t stalled_id; /* an event whose confirm is overdue and not yet reported, or 0 */

    struct waker publisher_waker;
    atomic_bool connected;
    atomic_bool draining;  /* send nothing more, and finish once the broker has answered */
    atomic_bool abandoned; /* finish now */
    atomic_bool finished;
    bool failed; /* these two are valid once the publisher is joined */
    struct error failure;
};
