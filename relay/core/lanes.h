/* Decides what to send on which channel of one broker connection, and whom each answer is about.
 *
 * A refused publish closes its channel and voids the confirms of its neighbours, without saying which
 * publish it was. So each exchange has a channel of its own, its lane; an event that might be refused goes
 * alone; and only an event that was alone is charged. Lanes borrow their events.
 *
 * A channel that first uses a quorum queue while its leader is down can go on nacking for ever, though
 * another has been elected. So after a nack the lane has its channel opened afresh. */
#pragma once

#include "core/event.h"

enum { LANES_MAX = 128 };

struct step {
    enum { STEP_NONE, STEP_OPEN_CHANNEL, STEP_PUBLISH } kind;
    int channel;
    struct event *event;
};

/* Uses channels 1 to `channels`. The first `careful` events go one at a time over the whole connection,
 * to find one that makes the broker close it. */
struct lanes *lanes_new(int channels, size_t careful);
void lanes_free(struct lanes *lanes);

/* A nack may mean only that a queue has no leader. For a probe, and for what is sent before this time, it is
 * taken that way: nobody is charged, and the event goes again after a pause. */
void lanes_excuse_nacks(struct lanes *lanes, int64_t until_ms);

/* Takes every event from the queue. */
void lanes_add(struct lanes *lanes, struct event_queue *events);

/* The next thing to do, which the caller must then do. A channel to be opened may have to be closed first. */
struct step lanes_next(struct lanes *lanes, int64_t now_ms);

/* Takes back the event of the latest step, which failed before any of it was sent. */
void lanes_unsendable(struct lanes *lanes, struct step step, enum cause cause, const char *reason);

/* What the broker said. lanes_returned fails if no such message is unconfirmed. */
void lanes_opened(struct lanes *lanes, int channel);
bool lanes_returned(struct lanes *lanes, int channel, struct span message_id, enum cause cause, const char *reason);
void lanes_confirmed(struct lanes *lanes, int channel, uint64_t tag, bool multiple, bool ack);
void lanes_closed(struct lanes *lanes, int channel, int reply_code, const char *reply_text);

/* The broker closed the connection over something that was sent. Returns `careful` for the next one. */
size_t lanes_blamed(struct lanes *lanes, const char *reason);

/* Hands over the events that have an outcome. */
bool lanes_has_resolved(const struct lanes *lanes);
void lanes_take_resolved(struct lanes *lanes, struct event_queue *into);

size_t lanes_unconfirmed(const struct lanes *lanes);

/* True if nothing but probes is unconfirmed. */
bool lanes_are_quiet(const struct lanes *lanes);

/* The event that has been unconfirmed for longest, probes aside. NULL if there is none. */
const struct event *lanes_oldest(const struct lanes *lanes);

/* Since when the broker has owed the answer to a probe or to the opening of a channel, or NEVER. */
int64_t lanes_probing_since_ms(const struct lanes *lanes);

/* Whether anything but a probe, sent or not, is bound for another destination than this event. */
bool lanes_serve_others(const struct lanes *lanes, const struct event *event);

/* The oldest unconfirmed event sent before that time, unless one for the same destination has been named
 * and is still unconfirmed. NULL if there is none. */
const struct event *lanes_next_stalled(struct lanes *lanes, int64_t sent_before_ms);
