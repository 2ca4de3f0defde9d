#include "core/event.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

struct event *event_new(const struct span texts[EVENT_TEXT_COUNT])
{
    size_t bytes = sizeof(struct event);
    for (int i = 0; i < EVENT_TEXT_COUNT; i++)
        bytes += texts[i].bytes ? texts[i].length + 1 : 0;

    struct event *event = must(malloc(bytes));
    *event = (struct event){.expires_at_ms = NEVER,
                            .priority = -1,
                            .payload_length = texts[EVENT_PAYLOAD].length,
                            .properties_length = texts[EVENT_PROPERTIES].length};
    char *next = (char *)(event + 1);
    for (int i = 0; i < EVENT_TEXT_COUNT; i++) {
        if (!texts[i].bytes)
            continue;
        event->text[i] = next;
        next = mempcpy(next, texts[i].bytes, texts[i].length);
        *next++ = '\0';
    }
    return event;
}

void event_free(struct event *event)
{
    free(event->reason);
    free(event);
}

void event_fail(struct event *event, enum cause cause, const char *reason)
{
    free(event->reason);
    event->outcome = OUTCOME_FAILED;
    event->cause = cause;
    event->reason = xstrdup(reason);
}

struct event *event_queue_pop(struct event_queue *queue)
{
    struct event *event = TAILQ_FIRST(queue);
    if (event)
        TAILQ_REMOVE(queue, event, link);
    return event;
}
