#include "core/backoff.h"
#include "base/macros.h"
#include "suites.h"

static const struct backoff EXPONENTIAL = {
    .max_attempts = 1000, .initial_delay_ms = 1000, .max_delay_ms = 60000, .multiplier = 2, .jitter = 0.2};

START_TEST(delays_grow_to_the_cap_and_end_in_review)
{
    ck_assert_int_eq(backoff_delay_ms(&EXPONENTIAL, 1, 0), 1000);
    ck_assert_int_eq(backoff_delay_ms(&EXPONENTIAL, 4, 0), 8000);
    ck_assert_int_eq(backoff_delay_ms(&EXPONENTIAL, 999, 0), 60000);
    ck_assert_int_eq(backoff_delay_ms(&EXPONENTIAL, 1000, 0), BACKOFF_GIVE_UP);
}
END_TEST

START_TEST(jitter_only_shortens)
{
    ck_assert_int_eq(backoff_delay_ms(&EXPONENTIAL, 1, UINT32_MAX), 800);
    ck_assert_int_eq(backoff_delay_ms(&EXPONENTIAL, 20, UINT32_MAX / 2), 54000);
}
END_TEST

START_TEST(a_ladder_is_exact_and_its_last_rung_repeats)
{
    struct backoff policy = EXPONENTIAL;
    policy.delays = (struct ladder){2, {10000, 7200000}};
    ck_assert_int_eq(backoff_delay_ms(&policy, 1, 12345), 10000);
    ck_assert_int_eq(backoff_delay_ms(&policy, 2, 12345), 7200000);
    ck_assert_int_eq(backoff_delay_ms(&policy, 9, 12345), 7200000);
}
END_TEST

START_TEST(patterns_match_as_on_a_topic_exchange)
{
    static const struct {
        const char *pattern;
        const char *key;
        bool matches;
    } CASES[] = {
        {"a.b", "a.b", true},    {"a.b", "a.bc", false},   {"a.*", "a.b", true},     {"a.*", "a", false},
        {"a.*", "a.b.c", false}, {"a.#", "a", true},       {"a.#", "a.b.c", true},   {"#", "", true},
        {"*", "", false},        {"", "", true},           {"", "a", false},         {"#.c", "a.c.b.c", true},
        {"#.c", "a.c.b", false}, {"a.#.#.z", "a.z", true}, {"#.b.*", "b.b.b", true}, {"a*", "ab", false},
        {"a.*.c", "a..c", true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        ck_assert_msg(topic_matches(CASES[i].pattern, CASES[i].key) == CASES[i].matches, "'%s' on '%s'",
                      CASES[i].pattern, CASES[i].key);
}
END_TEST

TCase *backoff_tests(void)
{
    TCase *tests = tcase_create("backoff");
    tcase_add_test(tests, delays_grow_to_the_cap_and_end_in_review);
    tcase_add_test(tests, jitter_only_shortens);
    tcase_add_test(tests, a_ladder_is_exact_and_its_last_rung_repeats);
    tcase_add_test(tests, patterns_match_as_on_a_topic_exchange);
    return tests;
}
