#include "broker/frames.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { METHOD_START = 4 };

void frames_init(struct frames *frames, const struct broker *broker)
{
    *frames = (struct frames){.max_payload = (size_t)amqp_get_frame_max(wire_of(broker)) - FRAMES_OVERHEAD};
}

void frames_destroy(struct frames *frames)
{
    free(frames->bytes);
}

static void put(unsigned char *at, size_t width, uint64_t number)
{
    for (; width > 0; number >>= 8)
        at[--width] = (unsigned char)number;
}

/* Returns where the next frame's payload goes. */
static unsigned char *begin(struct frames *frames)
{
    const size_t needed = frames->length + frames->max_payload + FRAMES_OVERHEAD;
    if (needed > frames->capacity) {
        frames->capacity = 2 * needed;
        frames->bytes = xreallocarray(frames->bytes, frames->capacity, 1);
    }
    return frames->bytes + frames->length + FRAMES_START;
}

static void finish(struct frames *frames, uint8_t type, amqp_channel_t channel, size_t size)
{
    unsigned char *frame = frames->bytes + frames->length;
    frame[0] = type;
    put(frame + 1, 2, channel);
    put(frame + 3, 4, size);
    frame[FRAMES_START + size] = AMQP_FRAME_END;
    frames->length += size + FRAMES_OVERHEAD;
}

bool frames_add_method(struct frames *frames, amqp_channel_t channel, amqp_method_number_t method, void *arguments)
{
    unsigned char *payload = begin(frames);
    put(payload, METHOD_START, method);
    const int size = amqp_encode_method(method, arguments,
                                        (amqp_bytes_t){frames->max_payload - METHOD_START, payload + METHOD_START});
    if (size >= 0)
        finish(frames, AMQP_FRAME_METHOD, channel, METHOD_START + (size_t)size);
    return size >= 0;
}

bool frames_add_header(struct frames *frames, amqp_channel_t channel, size_t body_size,
                       amqp_basic_properties_t *properties)
{
    unsigned char *payload = begin(frames);
    put(payload, 2, AMQP_BASIC_CLASS);
    put(payload + 2, 2, 0);
    put(payload + 4, 8, body_size);
    const int size = amqp_encode_properties(
        AMQP_BASIC_CLASS, properties,
        (amqp_bytes_t){frames->max_payload - FRAMES_HEADER_START, payload + FRAMES_HEADER_START});
    if (size >= 0)
        finish(frames, AMQP_FRAME_HEADER, channel, FRAMES_HEADER_START + (size_t)size);
    return size >= 0;
}

void frames_add_body(struct frames *frames, amqp_channel_t channel, const char *bytes, size_t length)
{
    memcpy(begin(frames), bytes, length);
    finish(frames, AMQP_FRAME_BODY, channel, length);
}

void frames_add_heartbeat(struct frames *frames)
{
    begin(frames);
    finish(frames, AMQP_FRAME_HEARTBEAT, 0, 0);
}

bool frames_send(struct frames *frames, struct broker *broker, struct error *err)
{
    const size_t length = frames->length;
    frames->length = 0;
    return wire_write(broker, frames->bytes, length, err);
}

uint64_t frames_number_at(const char *bytes, size_t width)
{
    uint64_t big_endian = 0;
    memcpy((char *)&big_endian + sizeof big_endian - width, bytes, width);
    return be64toh(big_endian);
}
