/* Collects frames, to send many in one system call or TLS record. rabbitmq-c encodes them, but on its own
 * would send three for each message. */
#pragma once

#include "broker/wire.h"

/* A frame is its type (1), channel (2) and size (4), the payload, and an end byte. A content header's payload is
 * a class (2), a weight (2) and the body's size (8), and then the properties. */
enum { FRAMES_START = 7, FRAMES_OVERHEAD = 8, FRAMES_HEADER_START = 12 };

struct frames {
    unsigned char *bytes;
    size_t length;
    size_t capacity;
    size_t max_payload; /* of one frame */
};

void frames_init(struct frames *frames, const struct broker *broker);
void frames_destroy(struct frames *frames);

/* These two fail, and add nothing, on what does not fit a frame or a short string. */
bool frames_add_method(struct frames *frames, amqp_channel_t channel, amqp_method_number_t method, void *arguments);
bool frames_add_header(struct frames *frames, amqp_channel_t channel, size_t body_size,
                       amqp_basic_properties_t *properties);
void frames_add_body(struct frames *frames, amqp_channel_t channel, const char *bytes, size_t length);
void frames_add_heartbeat(struct frames *frames);

bool frames_send(struct frames *frames, struct broker *broker, struct error *err);

/* Reads an unsigned number of up to 8 bytes, as a frame has it. */
uint64_t frames_number_at(const char *bytes, size_t width);
