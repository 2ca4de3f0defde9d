#include "core/window.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"

/* A key that holds more than this part of the window has its further events parked, to let others by. */
enum { KEY_SHARE = 4 };

struct key {
    struct event_queue held; /* in id order */
    struct load held_load;
    bool busy;          /* one of its events is ready, or with the publisher */
    bool has_followers; /* in the database, as far as is known */
    size_t leaving;     /* its events that are failed or parked, and not yet recorded as such */
    int64_t barrier_id; /* the lowest of those; NONE_ASIDE without any */
    SLIST_ENTRY(key) finished;
    UT_hash_handle hh;
    char name[];
};

struct window {
    struct load limit;
    struct load load;
    struct event *events;
    int64_t highest_id; /* ever admitted; it spares most look-ups */
    struct key *keys;
    struct event_queue ready;
    struct event_queue outcomes[OUTCOME_COUNT];
    struct load outcome_loads[OUTCOME_COUNT];
    SLIST_HEAD(, key) finished_keys;
};

static void add_load(struct load *load, const struct event *event)
{
    load->events++;
    load->bytes += event->size;
}

static void remove_load(struct load *load, const struct event *event)
{
    load->events--;
    load->bytes -= event->size;
}

struct window *window_new(struct load limit)
{
    struct window *window = xcalloc(1, sizeof *window);
    window->limit = limit;
    TAILQ_INIT(&window->ready);
    for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        TAILQ_INIT(&window->outcomes[outcome]);
    return window;
}

void window_free(struct window *window)
{
    struct event *event = window->events;
    HASH_CLEAR(by_id, window->events);
    for (struct event *next; event; event = next) {
        next = event->by_id.next;
        event_free(event);
    }

    struct key *key = window->keys;
    HASH_CLEAR(hh, window->keys);
    for (struct key *next; key; key = next) {
        next = key->hh.next;
        free(key);
    }
    for (char *name; window_take_finished_keys(window, &name, 1);)
        free(name);
    free(window);
}

struct load window_room(const struct window *window)
{
    return (struct load){
        .events = window->limit.events - MIN(window->load.events, window->limit.events),
        .bytes = window->limit.bytes - MIN(window->load.bytes, window->limit.bytes),
    };
}

bool window_is_nearly_full(const struct window *window)
{
    const struct load room = window_room(window);
    return room.events <= window->limit.events / 16 || room.bytes <= window->limit.bytes / 16;
}

size_t window_count(const struct window *window)
{
    return window->load.events;
}

bool window_contains(const struct window *window, int64_t id)
{
    const struct event *event = NULL;
    if (id <= window->highest_id)
        HASH_FIND(by_id, window->events, &id, sizeof id, event);
    return event != NULL;
}

static struct key *find_or_add_key(struct window *window, const char *name)
{
    const size_t length = strlen(name);
    unsigned hash;
    struct key *key;
    HASH_VALUE(name, length, hash);
    HASH_FIND_BYHASHVALUE(hh, window->keys, name, length, hash, key);
    if (key)
        return key;

    key = xcalloc(1, sizeof *key + length + 1);
    memcpy(key->name, name, length + 1);
    TAILQ_INIT(&key->held);
    key->barrier_id = NONE_ASIDE;
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, window->keys, key->name, length, hash, key);
    return key;
}

/* Lets the key's next event go if it is its turn, and drops a key that has nothing left. */
static void advance_key(struct window *window, struct key *key)
{
    if (key->busy)
        return;
    struct event *next = event_queue_pop(&key->held);
    if (next) {
        remove_load(&key->held_load, next);
        key->busy = true;
        TAILQ_INSERT_TAIL(&window->ready, next, link);
    } else if (key->leaving == 0) {
        HASH_DELETE(hh, window->keys, key);
        if (key->has_followers)
            SLIST_INSERT_HEAD(&window->finished_keys, key, finished);
        else
            free(key);
    }
}

static void queue_outcome(struct window *window, struct event *event)
{
    TAILQ_INSERT_TAIL(&window->outcomes[event->outcome], event, link);
    add_load(&window->outcome_loads[event->outcome], event);
}

static void park(struct window *window, struct event *event)
{
    if (event->key) {
        event->key->leaving++;
        event->key->has_followers = true;
    }
    event->outcome = OUTCOME_PARKED;
    queue_outcome(window, event);
}

/* Nothing of the key may go past this id until the database knows that it is set aside. */
static void raise_barrier(struct window *window, struct key *key, int64_t id)
{
    key->barrier_id = MIN(key->barrier_id, id);
    for (struct event *last; (last = TAILQ_LAST(&key->held, event_queue)) && last->id > id;) {
        TAILQ_REMOVE(&key->held, last, link);
        remove_load(&key->held_load, last);
        park(window, last);
    }
}

static void hold(struct key *key, struct event *event)
{
    struct event *before = TAILQ_LAST(&key->held, event_queue);
    while (before && before->id > event->id)
        before = TAILQ_PREV(before, event_queue, link);
    if (before)
        TAILQ_INSERT_AFTER(&key->held, before, event, link);
    else
        TAILQ_INSERT_HEAD(&key->held, event, link);
    add_load(&key->held_load, event);
}

static bool is_crowded(const struct window *window, const struct key *key)
{
    return key->held_load.events > window->limit.events / KEY_SHARE ||
           key->held_load.bytes > window->limit.bytes / KEY_SHARE;
}

void window_admit(struct window *window, struct event *event, int64_t first_aside_id)
{
    if (window_contains(window, event->id)) {
        event_free(event);
        return;
    }
    HASH_ADD(by_id, window->events, id, sizeof event->id, event);
    window->highest_id = MAX(window->highest_id, event->id);
    add_load(&window->load, event);
    if (!event->text[EVENT_ORDERING_KEY]) {
        if (event->on_hold)
            park(window, event);
        else
            TAILQ_INSERT_TAIL(&window->ready, event, link);
        return;
    }

    struct key *key = event->key = find_or_add_key(window, event->text[EVENT_ORDERING_KEY]);
    key->has_followers |= first_aside_id != NONE_ASIDE;
    if (event->on_hold || event->id > MIN(first_aside_id, key->barrier_id) || is_crowded(window, key)) {
        raise_barrier(window, key, event->id);
        park(window, event);
    } else {
        hold(key, event);
        advance_key(window, key);
    }
}

void window_take_ready(struct window *window, struct event_queue *into)
{
    TAILQ_CONCAT(into, &window->ready, link);
}

void window_resolve(struct window *window, struct event *event)
{
    queue_outcome(window, event);
    struct key *key = event->key;
    if (!key)
        return;
    if (event->outcome == OUTCOME_FAILED) {
        key->leaving++;
        raise_barrier(window, key, event->id);
    } else {
        /* The next may go before this one is recorded: a crash then repeats both, in order. */
        event->key = NULL;
    }
    key->busy = false;
    advance_key(window, key);
}

struct load window_outcomes(const struct window *window, enum outcome outcome)
{
    return window->outcome_loads[outcome];
}

size_t window_take_outcomes(struct window *window, enum outcome outcome, struct event **into, size_t max)
{
    size_t count = 0;
    while (count < max && (into[count] = event_queue_pop(&window->outcomes[outcome])))
        remove_load(&window->outcome_loads[outcome], into[count++]);
    return count;
}

void window_put_back(struct window *window, struct event *event)
{
    queue_outcome(window, event);
}

void window_forget(struct window *window, struct event *event)
{
    struct key *key = event->key;
    if (key && --key->leaving == 0) {
        key->barrier_id = NONE_ASIDE;
        advance_key(window, key);
    }
    HASH_DELETE(by_id, window->events, event);
    remove_load(&window->load, event);
    event_free(event);
}

bool window_has_finished_keys(const struct window *window)
{
    return !SLIST_EMPTY(&window->finished_keys);
}

size_t window_take_finished_keys(struct window *window, char **into, size_t max)
{
    size_t count = 0;
    for (struct key *key; count < max && (key = SLIST_FIRST(&window->finished_keys));) {
        SLIST_REMOVE_HEAD(&window->finished_keys, finished);
        into[count++] = xstrdup(key->name);
        free(key);
    }
    return count;
}
