#include "core/cursor.h"
#include "suites.h"

#define IDS(...) (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

static struct cursor *cursor;

static void start_with_a_gap_at_2(void)
{
    cursor = cursor_new(0);
    cursor_advance(cursor, IDS(1, 3), true);
}

static void finish(void)
{
    cursor_free(cursor);
}

START_TEST(a_gap_is_forgotten_only_by_a_read_after_its_writers_are_gone)
{
    cursor_note_writers(cursor, &(struct open_writer){"slow"}, 1);
    cursor_advance(cursor, NULL, 0, true);
    cursor_note_writers(cursor, NULL, 0);
    ck_assert(cursor_will_read(cursor, 2) && !cursor_will_read(cursor, 3));
    cursor_advance(cursor, NULL, 0, true);
    ck_assert(!cursor_has_gaps(cursor) && cursor_will_read(cursor, 4));
}
END_TEST

START_TEST(a_writer_that_came_later_does_not_keep_a_gap_open)
{
    cursor_note_writers(cursor, &(struct open_writer){"first"}, 1);
    cursor_advance(cursor, IDS(5), true);
    cursor_note_writers(cursor, &(struct open_writer){"second"}, 1);
    cursor_advance(cursor, NULL, 0, true);
    ck_assert(!cursor_will_read(cursor, 2) && cursor_will_read(cursor, 4));
}
END_TEST

START_TEST(the_gaps_of_a_long_writer_are_not_read_until_it_ends)
{
    const struct open_writer slow = {"slow", .xid = 700};
    cursor_note_writers(cursor, &slow, 1);
    cursor_note_writers(cursor, &slow, 1);
    cursor_advance(cursor, NULL, 0, true);
    size_t watched;
    ck_assert_int_eq(*cursor_watched_xids(cursor, &watched), slow.xid);
    ck_assert(!ranges_contain(cursor_ranges(cursor), 2) && cursor_will_read(cursor, 2));

    ck_assert(cursor_writer_ended(cursor, slow.xid));
    ck_assert(ranges_contain(cursor_ranges(cursor), 2));
    cursor_watched_xids(cursor, &watched);
    ck_assert_uint_eq(watched, 0);
}
END_TEST

START_TEST(a_read_cut_short_forgets_nothing_past_its_end)
{
    cursor_advance(cursor, IDS(5), true);
    cursor_note_writers(cursor, NULL, 0);
    cursor_revisit(cursor, IDS(1, 3));
    cursor_advance(cursor, IDS(1), false);
    ck_assert(!cursor_will_read(cursor, 1));
    ck_assert(cursor_will_read(cursor, 2) && cursor_will_read(cursor, 3) && cursor_will_read(cursor, 4));
}
END_TEST

START_TEST(too_many_gaps_are_merged_and_never_dropped)
{
    enum { STEP = 64 };
    const int64_t end = (int64_t)CURSOR_MAX_RANGES * 3;
    for (int64_t id = 5; id < end; id += 2 * (int64_t)STEP) {
        int64_t ids[STEP];
        for (int64_t i = 0; i < STEP; i++)
            ids[i] = id + 2 * i;
        cursor_advance(cursor, ids, STEP, true);
    }
    ck_assert_uint_le(cursor_ranges(cursor)->count, CURSOR_MAX_RANGES);
    int64_t gap = 2;
    while (gap < end && cursor_will_read(cursor, gap))
        gap += 2;
    ck_assert_int_eq(gap, end);
}
END_TEST

/* A long transaction keeps every gap open, and a broker that does not confirm keeps events in the table. */
START_TEST(merging_does_not_make_reads_find_the_same_events_for_ever)
{
    enum { RUN = 8, SETTLED = RUN * (CURSOR_MAX_RANGES - 1000), UNCONFIRMED = 8000, BATCH = 2048 };
    static int64_t ids[SETTLED];
    for (int64_t i = 0; i < SETTLED; i++)
        ids[i] = 10 + i + i / RUN;
    cursor_advance(cursor, ids, SETTLED, true);

    const int64_t first = ids[SETTLED - 1] + 100;
    size_t count = BATCH;
    for (int reads = 0; count > 0 && reads < 50; reads++) {
        count = 0;
        for (int64_t i = 0; i < UNCONFIRMED && count < BATCH; i++) {
            if (cursor_will_read(cursor, first + 2 * i))
                ids[count++] = first + 2 * i;
        }
        cursor_advance(cursor, ids, count, count < BATCH);
    }
    ck_assert_uint_eq(count, 0);
}
END_TEST

TCase *cursor_tests(void)
{
    TCase *tests = tcase_create("cursor");
    tcase_add_checked_fixture(tests, start_with_a_gap_at_2, finish);
    tcase_add_test(tests, a_gap_is_forgotten_only_by_a_read_after_its_writers_are_gone);
    tcase_add_test(tests, a_writer_that_came_later_does_not_keep_a_gap_open);
    tcase_add_test(tests, the_gaps_of_a_long_writer_are_not_read_until_it_ends);
    tcase_add_test(tests, a_read_cut_short_forgets_nothing_past_its_end);
    tcase_add_test(tests, too_many_gaps_are_merged_and_never_dropped);
    tcase_add_test(tests, merging_does_not_make_reads_find_the_same_events_for_ever);
    return tests;
}
