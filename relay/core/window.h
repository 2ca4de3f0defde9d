/* The events that the relay has read and not yet recorded an outcome for, and the order among them.
 *
 *     admit ──► held behind its key ──► ready ──► with the publisher ──► outcome ──► forget
 *                      └──────────────────────── parked ──────────────────┘
 *
 * Of each ordering key, at most one event is ready or with the publisher. Once an event is to be set aside
 * in the database, so is every later one of its key. The window owns its events throughout. */
#pragma once

#include "core/event.h"

/* For window_admit: the database has no event of this key set aside. */
#define NONE_ASIDE INT64_MAX

struct load {
    size_t events;
    size_t bytes;
};

struct window *window_new(struct load limit);
void window_free(struct window *window);

/* How much more it takes. The event that crosses the limit in bytes may be of any size. */
struct load window_room(const struct window *window);

/* Nothing is read or released into such a window, so that batches stay large. */
bool window_is_nearly_full(const struct window *window);

size_t window_count(const struct window *window);
bool window_contains(const struct window *window, int64_t id);

/* Takes an event just read. first_aside_id is the earliest event of its key in waiting or review. Events
 * are admitted in the order of the read, and never between taking an outcome and forgetting it. */
void window_admit(struct window *window, struct event *event, int64_t first_aside_id);

/* Lends the events that may be published now. Each comes back through window_resolve, its outcome set. */
void window_take_ready(struct window *window, struct event_queue *into);
void window_resolve(struct window *window, struct event *event);

/* Outcomes to record. Each event taken is then forgotten, or put back if recording it must wait. */
struct load window_outcomes(const struct window *window, enum outcome outcome);
size_t window_take_outcomes(struct window *window, enum outcome outcome, struct event **into, size_t max);
void window_put_back(struct window *window, struct event *event);
void window_forget(struct window *window, struct event *event);

/* Keys that have left the window and may have followers in the database. The caller frees the names. */
bool window_has_finished_keys(const struct window *window);
size_t window_take_finished_keys(struct window *window, char **into, size_t max);
