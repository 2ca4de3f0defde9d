/* The frames that come before an event's payload: where it goes, and its properties. */
#pragma once

#include "broker/frames.h"
#include "core/event.h"

/* Returns NULL, or else adds nothing and returns why the event cannot be sent. */
const char *envelope_add(struct frames *frames, amqp_channel_t channel, const struct event *event, int64_t now_ms,
                         enum cause *cause);
