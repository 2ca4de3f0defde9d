/* An event on its way through the relay. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>
#include <uthash.h>

#include "core/verdict.h"

enum event_text {
    EVENT_MESSAGE_ID,
    EVENT_EXCHANGE,
    EVENT_ROUTING_KEY,
    EVENT_ORDERING_KEY,
    EVENT_TYPE,
    EVENT_CONTENT_TYPE,
    EVENT_CONTENT_ENCODING,
    EVENT_CORRELATION_ID,
    EVENT_REPLY_TO,
    EVENT_HEADERS,    /* JSON */
    EVENT_PROPERTIES, /* of a dead letter, as on the wire */
    EVENT_PAYLOAD,
    EVENT_TEXT_COUNT,
};

/* What the database is to be told. */
enum outcome {
    OUTCOME_PUBLISHED,
    OUTCOME_EXPIRED,
    OUTCOME_FAILED,
    OUTCOME_PARKED, /* not tried: it goes to wait for its key or its destination */
    OUTCOME_COUNT,
};

struct span {
    const char *bytes; /* NULL when absent */
    size_t length;
};

struct event {
    int64_t id;
    int64_t enqueued_at_us;             /* Unix time, by the database's clock */
    int64_t due_since_us;               /* likewise */
    int64_t expires_at_ms;              /* by the daemon's clock, or NEVER */
    size_t size;                        /* what it counts for against limits in bytes */
    int charged_attempts;               /* so far */
    bool on_hold;                       /* its destination is paused or stalled */
    bool is_probe;                      /* its destination is stalled, and it finds out when that ends */
    int priority;                       /* -1 when absent */
    const char *text[EVENT_TEXT_COUNT]; /* NULL when absent */
    size_t payload_length;
    size_t properties_length;

    enum outcome outcome;
    int64_t resolved_at_ms;
    enum cause cause; /* of a failure */
    char *reason;

    /* An event is in at most one queue, of whichever part has it at the moment. */
    TAILQ_ENTRY(event) link;

    /* The window's. */
    struct key *key;
    UT_hash_handle by_id;

    /* The lanes'. */
    uint64_t tag;
    int64_t sent_at_ms;
    bool suspect; /* it may be what closed a channel */
    bool returned;
    bool reported; /* as stalled */
    UT_hash_handle by_tag;
    UT_hash_handle by_message_id;
};

TAILQ_HEAD(event_queue, event);

/* Copies the texts into the event's own allocation, each with a NUL after it. */
struct event *event_new(const struct span texts[EVENT_TEXT_COUNT]);
void event_free(struct event *event);

void event_fail(struct event *event, enum cause cause, const char *reason);

/* Removes and returns the first event, or NULL. */
struct event *event_queue_pop(struct event_queue *queue);
