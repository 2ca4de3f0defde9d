#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "suites.h"

START_TEST(control_characters_and_bad_bytes_are_shown_not_obeyed)
{
    char *shown;
    size_t length;
    FILE *out = open_memstream(&shown, &length);
    text_print_safely(out, "é\x1b[0m\n\xc2\x9b\xff");
    ck_assert_int_eq(fclose(out), 0);
    ck_assert_str_eq(shown, "é\\x1b[0m\\x0a\\xc2\\x9b\\xff");
    free(shown);
}
END_TEST

START_TEST(text_cut_within_a_character_is_mended)
{
    char text[] = "€\xe2\x82";
    text_mend_utf8(text);
    ck_assert_str_eq(text, "€??");
}
END_TEST

START_TEST(durations_and_sizes_are_read_as_people_write_them)
{
    int64_t value;
    ck_assert(units_parse_duration("1h30m", &value) && value == 5400000);
    ck_assert(units_parse_duration("1.5 s", &value) && value == 1500);
    ck_assert(units_parse_size("16MiB", &value) && value == 16 << 20);
    ck_assert(units_parse_duration("99999999999999999999999d", &value) && value == INT64_MAX);
    for (const char *const *bad = (const char *[]){"", "5", "s", "-1s", "1e3s", "0x1s", "1.2.3s", "1MiB", NULL}; *bad;
         bad++)
        ck_assert_msg(!units_parse_duration(*bad, &value), "'%s'", *bad);
    const struct units_text shown = units_duration(90000);
    ck_assert_str_eq(shown.text, "90s");
}
END_TEST

TCase *text_tests(void)
{
    TCase *tests = tcase_create("text");
    tcase_add_test(tests, control_characters_and_bad_bytes_are_shown_not_obeyed);
    tcase_add_test(tests, text_cut_within_a_character_is_mended);
    tcase_add_test(tests, durations_and_sizes_are_read_as_people_write_them);
    return tests;
}
