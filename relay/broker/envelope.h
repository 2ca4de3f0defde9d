/* An event's AMQP method and properties, checked before the first byte is sent: rabbitmq-c finds out too
 * late, and leaves half a message on the wire. */
#pragma once

#include <jansson.h>

#include "broker/wire.h"
#include "core/event.h"

struct envelope {
    amqp_basic_publish_t method;
    amqp_basic_properties_t properties;

    /* What those point into. */
    char expiration[24];
    json_t *headers;
    amqp_pool_t pool;
    amqp_bytes_t scratch;
};

void envelope_init(struct envelope *envelope, int frame_max);
void envelope_destroy(struct envelope *envelope);

/* Replaces the contents. Returns NULL, or else why the event cannot be sent. */
const char *envelope_fill(struct envelope *envelope, const struct event *event, int64_t now_ms, enum cause *cause);
