#include "core/lanes.h"
#include "suites.h"

enum { EVENTS = 4 };

static struct lanes *lanes;
static struct event *events[EVENTS];

/* Opens channels as asked, and returns how many events went out. */
static int send_all_at(int64_t now_ms)
{
    int sent = 0;
    for (struct step step; (step = lanes_next(lanes, now_ms)).kind != STEP_NONE; sent += step.kind == STEP_PUBLISH) {
        if (step.kind == STEP_OPEN_CHANNEL)
            lanes_opened(lanes, step.channel);
    }
    return sent;
}

static int send_all(void)
{
    return send_all_at(0);
}

static void add_events(size_t careful)
{
    lanes = lanes_new(4, careful);
    struct event_queue queue = TAILQ_HEAD_INITIALIZER(queue);
    for (int i = 0; i < EVENTS; i++) {
        events[i] = make_event(i, (char[]){(char)('a' + i), '\0'}, "", NULL);
        events[i]->outcome = OUTCOME_COUNT;
        TAILQ_INSERT_TAIL(&queue, events[i], link);
    }
    lanes_add(lanes, &queue);
}

/* The first goes alone, and is confirmed. The others are then in flight, with tags 2 to 4. */
static void put_in_flight(void)
{
    add_events(0);
    ck_assert_int_eq(send_all(), 1);
    lanes_confirmed(lanes, 1, 1, false, true);
    ck_assert_int_eq(send_all(), EVENTS - 1);
}

static void finish(void)
{
    lanes_free(lanes);
    for (int i = 0; i < EVENTS; i++)
        event_free(events[i]);
}

START_TEST(a_multiple_ack_does_not_undo_a_nack_or_a_return)
{
    put_in_flight();
    lanes_confirmed(lanes, 1, 3, false, false);
    ck_assert(lanes_returned(lanes, 1, (struct span){"b", 1}, CAUSE_UNROUTABLE, "NO_ROUTE"));
    lanes_confirmed(lanes, 1, 4, true, true);
    ck_assert(events[1]->outcome == OUTCOME_FAILED && events[1]->cause == CAUSE_UNROUTABLE);
    ck_assert(events[2]->outcome == OUTCOME_FAILED && events[2]->cause == CAUSE_NACKED);
    ck_assert(events[3]->outcome == OUTCOME_PUBLISHED);
}
END_TEST

START_TEST(after_a_close_suspects_go_singly_and_only_the_culprit_pays)
{
    put_in_flight();
    lanes_closed(lanes, 1, 406, "PRECONDITION_FAILED - anything");
    ck_assert_int_eq(send_all(), 1);
    lanes_confirmed(lanes, 1, 1, false, true);
    ck_assert_int_eq(send_all(), 1);
    lanes_closed(lanes, 1, 406, "PRECONDITION_FAILED - anything");
    ck_assert(events[1]->outcome == OUTCOME_PUBLISHED && events[3]->outcome == OUTCOME_COUNT);
    ck_assert(events[2]->outcome == OUTCOME_FAILED && cause_is_final(events[2]->cause));
}
END_TEST

START_TEST(a_closed_connection_charges_nobody_the_first_time)
{
    put_in_flight();
    ck_assert_uint_eq(lanes_blamed(lanes, "INTERNAL_ERROR"), EVENTS - 1);
    for (int i = 1; i < EVENTS; i++)
        ck_assert(events[i]->outcome == OUTCOME_COUNT);
}
END_TEST

START_TEST(an_event_that_closes_a_careful_connection_is_charged)
{
    add_events(3);
    ck_assert_int_eq(send_all(), 1);
    lanes_confirmed(lanes, 1, 1, false, true);
    ck_assert_int_eq(send_all(), 1);
    ck_assert_uint_eq(lanes_blamed(lanes, "INTERNAL_ERROR"), 1);
    ck_assert(events[1]->outcome == OUTCOME_FAILED && events[2]->outcome == OUTCOME_COUNT);
}
END_TEST

START_TEST(a_stalled_destination_is_named_once)
{
    put_in_flight();
    ck_assert_ptr_null(lanes_next_stalled(lanes, -1));
    ck_assert_ptr_eq(lanes_next_stalled(lanes, 0), events[1]);
    ck_assert_ptr_null(lanes_next_stalled(lanes, 0));
}
END_TEST

START_TEST(after_a_nack_the_channel_is_renewed_once_it_is_quiet)
{
    add_events(0);
    events[3]->suspect = true;
    ck_assert_int_eq(send_all(), 1);
    lanes_confirmed(lanes, 1, 1, false, false);
    ck_assert_int_eq(send_all(), 2);
    ck_assert(lanes_next(lanes, 1000).kind == STEP_NONE);
    lanes_confirmed(lanes, 1, 3, true, true);
    ck_assert(lanes_next(lanes, 1000).kind == STEP_OPEN_CHANNEL);
    lanes_opened(lanes, 1);
    ck_assert_int_eq(send_all_at(1000), 1);
    lanes_confirmed(lanes, 1, 1, false, true);
    ck_assert(events[0]->outcome == OUTCOME_FAILED && events[3]->outcome == OUTCOME_PUBLISHED);
}
END_TEST

START_TEST(an_excused_nack_is_sent_again_ever_more_slowly_and_in_the_end_charged)
{
    add_events(0);
    lanes_excuse_nacks(lanes, 1000);
    static const int64_t SENT_AT_MS[] = {0, 500, 1500};
    for (int i = 0; i < 3; i++) {
        ck_assert(i == 0 || send_all_at(SENT_AT_MS[i] - 1) == 0);
        ck_assert_int_eq(send_all_at(SENT_AT_MS[i]), 1);
        ck_assert(!lanes_has_resolved(lanes));
        lanes_confirmed(lanes, 1, 1, false, false);
    }
    ck_assert(events[0]->outcome == OUTCOME_FAILED && events[1]->outcome == OUTCOME_COUNT);
}
END_TEST

TCase *lanes_tests(void)
{
    TCase *tests = tcase_create("lanes");
    tcase_add_checked_fixture(tests, NULL, finish);
    tcase_add_test(tests, a_multiple_ack_does_not_undo_a_nack_or_a_return);
    tcase_add_test(tests, after_a_close_suspects_go_singly_and_only_the_culprit_pays);
    tcase_add_test(tests, a_closed_connection_charges_nobody_the_first_time);
    tcase_add_test(tests, an_event_that_closes_a_careful_connection_is_charged);
    tcase_add_test(tests, a_stalled_destination_is_named_once);
    tcase_add_test(tests, after_a_nack_the_channel_is_renewed_once_it_is_quiet);
    tcase_add_test(tests, an_excused_nack_is_sent_again_ever_more_slowly_and_in_the_end_charged);
    return tests;
}
