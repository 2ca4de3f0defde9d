#include <stdlib.h>

#include "core/window.h"
#include "suites.h"

static struct window *window;

static void start(void)
{
    window = window_new((struct load){.events = 8, .bytes = 100});
}

static void finish(void)
{
    window_free(window);
}

static void admit(int64_t id, const char *key)
{
    window_admit(window, make_event(id, "m", "", key), NONE_ASIDE);
}

static struct event *only_ready(void)
{
    struct event_queue ready = TAILQ_HEAD_INITIALIZER(ready);
    window_take_ready(window, &ready);
    struct event *event = event_queue_pop(&ready);
    ck_assert(event && TAILQ_EMPTY(&ready));
    return event;
}

START_TEST(a_key_sends_one_event_at_a_time_in_id_order)
{
    admit(2, "k");
    admit(5, "k");
    admit(3, "k");
    admit(3, "k");
    for (const int64_t *id = (const int64_t[]){2, 3, 5, 0}; *id; id++) {
        struct event *event = only_ready();
        ck_assert_int_eq(event->id, *id);
        event->outcome = OUTCOME_PUBLISHED;
        window_resolve(window, event);
    }
    ck_assert_uint_eq(window_room(window).events, 5);
    ck_assert_uint_eq(window_room(window).bytes, 94);
}
END_TEST

START_TEST(a_failure_parks_what_is_behind_it_and_what_comes_later)
{
    admit(1, "k");
    admit(2, "k");
    struct event *first = only_ready();
    event_fail(first, CAUSE_NACKED, "full");
    window_resolve(window, first);
    admit(3, "k");
    admit(4, "other");
    ck_assert_int_eq(only_ready()->id, 4);
    ck_assert_uint_eq(window_outcomes(window, OUTCOME_PARKED).events, 2);
}
END_TEST

START_TEST(a_crowded_key_overflows_and_is_asked_for_again)
{
    for (int64_t id = 1; id <= 6; id++)
        admit(id, "hot");
    struct event *parked[8];
    ck_assert_uint_eq(window_take_outcomes(window, OUTCOME_PARKED, parked, 8), 2);
    window_forget(window, parked[0]);
    window_forget(window, parked[1]);
    for (int i = 0; i < 4; i++) {
        ck_assert(!window_has_finished_keys(window));
        struct event *event = only_ready();
        event->outcome = OUTCOME_PUBLISHED;
        window_resolve(window, event);
    }
    char *key;
    ck_assert_uint_eq(window_take_finished_keys(window, &key, 1), 1);
    ck_assert_str_eq(key, "hot");
    free(key);
}
END_TEST

TCase *window_tests(void)
{
    TCase *tests = tcase_create("window");
    tcase_add_checked_fixture(tests, start, finish);
    tcase_add_test(tests, a_key_sends_one_event_at_a_time_in_id_order);
    tcase_add_test(tests, a_failure_parks_what_is_behind_it_and_what_comes_later);
    tcase_add_test(tests, a_crowded_key_overflows_and_is_asked_for_again);
    return tests;
}
