/* A message that the broker has delivered: as it came, and in a form that the database can store. */
#pragma once

#include <jansson.h>

#include "core/event.h"

enum message_text {
    MESSAGE_ID,
    MESSAGE_CONTENT_TYPE,
    MESSAGE_CONTENT_ENCODING,
    MESSAGE_CORRELATION_ID,
    MESSAGE_REPLY_TO,
    MESSAGE_TYPE,
    MESSAGE_EXPIRATION,
    MESSAGE_USER_ID,
    MESSAGE_APP_ID,
    MESSAGE_EXCHANGE,
    MESSAGE_ROUTING_KEY,
    MESSAGE_TEXT_COUNT,
};

/* What any publisher's properties come to. Bytes that are not text are written as \xNN. */
struct reading {
    char *text[MESSAGE_TEXT_COUNT]; /* NULL when absent */
    json_t *headers;                /* likewise */
    int64_t priority;               /* -1 when absent */
    int64_t delivery_mode;          /* likewise */
    int64_t timestamp;              /* likewise */
    bool id_is_escaped;
    bool malformed; /* part of it could not be read, or is nested too deeply */
};

struct message {
    size_t source; /* which of the consumed queues */
    uint64_t tag;  /* 0 once the broker has taken the message back */
    struct span exchange;
    struct span routing_key;
    struct span properties; /* as on the wire, from the flags on */
    struct span body;
    struct reading reading;
    TAILQ_ENTRY(message) link;
};

/* Never fails, whatever the bytes. With `ascii`, for a database that is not in UTF-8, it escapes all else. */
void message_read(struct message *message, bool ascii);
void reading_clear(struct reading *reading);

/* The same for properties alone. Unless the reading is malformed, rabbitmq-c may be given them to decode. */
void properties_read(struct span properties, bool ascii, struct reading *reading);
