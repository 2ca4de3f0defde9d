#include <stdlib.h>
#include <string.h>

#include "config/load.h"
#include "db/url.h"
#include "suites.h"

static struct error err;

static struct settings *load(const char *text, const char *variable)
{
    return settings_parse("f", text, (char *const[]){(char *)variable, NULL}, &err);
}

static const struct {
    const char *text;
    const char *variable;
    const char *complaint;
} MISTAKES[] = {
    {"\nbrokr = { url = \"amqp://\"; };", NULL, "f:2: brokr: unknown setting; did you mean broker?"},
    {"max_attempts = 3;", NULL, "f:1: max_attempts: unknown setting; did you mean retry.max_attempts?"},
    {"broker = { max_delay = \"1s\"; };", NULL, "did you mean retry.max_delay?"},
    {"retry = 3;", NULL, "f:1: retry: expected a group"},
    {"retry.max_attempts = 3;", NULL, "f:1: text needs double quotes, and a setting goes in its group"},
    {"retry = {\nmax_attempts = \"3\"; };", NULL, "f:2: retry.max_attempts: expected a whole number"},
    {"retry = { max_attempts = 2.5; };", NULL, "expected a whole number"},
    {"retry = { max_attempts = 0; };", NULL, "0 is out of range; it must be from 1 to 1000"},
    {"retry = {\nmax_attempts = 4294967297; };", NULL, "f:2: this number is out of range"},
    {"retry = { max_attempts = 4294967297L; };", NULL, "4294967297 is out of range"},
    {"retry = { max_delay = 30; };", NULL, "expected a string with a unit"},
    {"retry = { max_delay = \"30\"; };", NULL, "\"30\" is not a duration"},
    {"retry = { delays = [\"1s\", \"0s\"]; };", NULL, "0s is out of range; it must be from 1ms to 365d"},
    {"retry = { initial_delay = \"2h\"; };", NULL, "f:1: retry.initial_delay is longer than retry.max_delay"},
    {"retry = { overrides = ({ exchange = \"x\";\ndelay = \"1s\"; }); };", NULL,
     "f:2: delay: unknown in retry.overrides; did you mean delays?"},
    {"retry = { overrides = ({ max_attempts = 1; }); };", NULL, "an exchange, a routing_key or both"},
    {"retry = { overrides = (\"x\"); };", NULL, "an exchange, a routing_key or both"},
    {"log = { level = \"loud\"; };", NULL, "is not one of \"debug\", \"info\", \"warn\", \"error\""},
    {"broker = { ca_file = \"/nonexistent\"; };", NULL, "cannot read /nonexistent"},
    {"broker = { url = [\"amqp://a/x\", \"amqp://b/y\"]; };", NULL, "the same vhost"},
    {"broker = { url = \"amqp://a:0\"; };", NULL, "its port must be"},
    {"broker = { url = \"amqp://a?heartbeat=soon\"; };", NULL, "its option heartbeat must be a number"},
    {"log = {};\n/* retry = {};", NULL, "f:2: this comment is never closed"},
    {"log = {};\n\"retry = {};\n", NULL, "f:2: this string is not closed"},
    {"@include \"/\"", NULL, "f:1: @include is not supported"},
    {"log = {};\nlog = {};", NULL, "f:2: duplicate setting name"},
    {"log = {\n", NULL, "syntax error"},
    {NULL, "OUTBOX_RETRY_MAX_ATTEMPTS=many", "OUTBOX_RETRY_MAX_ATTEMPTS: retry.max_attempts: \"many\" is not a whole"},
    {NULL, "OUTBOX_RETRY_MULTIPLIER=nan", "out of range"},
    {NULL, "OUTBOX_BROKER_URI=amqp://", "did you mean OUTBOX_BROKER_URL?"},
};

START_TEST(a_mistake_is_named_with_its_place)
{
    ck_assert_ptr_null(load(MISTAKES[_i].text, MISTAKES[_i].variable));
    ck_assert_msg(err.kind == ERROR_CONFIG && strstr(err.message, MISTAKES[_i].complaint), "%s", err.message);
}
END_TEST

START_TEST(the_default_retries_span_hours)
{
    struct settings *settings = load(NULL, "OUTBOX_RELAY_SERVICE_HOST=set by an orchestrator");
    int64_t total_ms = 0;
    for (int attempt = 1; attempt < settings->retry.fallback.max_attempts; attempt++)
        total_ms += backoff_delay_ms(&settings->retry.fallback, attempt, UINT32_MAX);
    ck_assert_int_gt(total_ms, INT64_C(3) * 3600 * 1000);
    settings_free(settings);
}
END_TEST

START_TEST(a_variable_wins_over_the_file_and_overrides_inherit_from_it)
{
    struct settings *settings = load("retry = { overrides = ({ exchange = \"x\"; jitter = 0; }); delays = [\"1h\"]; };",
                                     "OUTBOX_RETRY_DELAYS=1s, 2s");
    const struct backoff *policy = backoff_for(&settings->retry, "x", "any");
    ck_assert(policy != &settings->retry.fallback && policy->max_attempts == 3 && policy->delays.ms[1] == 2000);
    ck_assert_str_eq(settings_origin(settings, "retry.delays"), "OUTBOX_RETRY_DELAYS");
    settings_free(settings);
}
END_TEST

static const struct {
    const char *variable;
    const char *described;
    const char *password;
} URLS[] = {
    {"OUTBOX_BROKER_URL=amqp://", "amqp://guest:***@localhost:5672/%2F", "guest"},
    {"OUTBOX_BROKER_URL=amqp://mq/", "amqp://guest:***@mq:5672/%2F", "guest"},
    {"OUTBOX_BROKER_URL=amqp://mq//", "amqp://guest:***@mq:5672/%2F", "guest"},
    {"OUTBOX_BROKER_URL=AMQPS://u:p%40%C3%A9+:x@mq/shop/?heartbeat=5&other=1", "amqps://u:***@mq:5671/shop", "p@é+:x"},
    {"OUTBOX_BROKER_URL=amqp://u:a^[é],b@[::1]:1/a%2fb, amqp://mq/a%2Fb", "amqp://u:***@[::1]:1/a/b", "a^[é],b"},
    {"OUTBOX_BROKER_URL=amqp://u:@my_host?frame_max=0", "amqp://u:***@my_host:5672/%2F", ""},
};

START_TEST(broker_urls_are_read_as_providers_print_them)
{
    struct settings *settings = load(NULL, URLS[_i].variable);
    ck_assert_msg(settings, "%s", err.message);
    char *described = amqp_url_describe(&settings->broker.urls.url[0]);
    ck_assert_str_eq(described, URLS[_i].described);
    ck_assert_str_eq(settings->broker.urls.url[0].password, URLS[_i].password);
    free(described);
    settings_free(settings);
}
END_TEST

START_TEST(a_raw_base64_password_is_not_shown_as_the_database_name)
{
    ck_assert_ptr_null(db_describe_url("postgresql://app:c2Vj/cmV0==@db/shop", &err));
    ck_assert_ptr_null(strstr(err.message, "cmV0"));

    char *described = db_describe_url("postgresql://db/shop?user=app@example", &err);
    ck_assert_str_eq(described, "user=app@example dbname=shop host=db");
    free(described);
}
END_TEST

TCase *settings_tests(void)
{
    TCase *tests = tcase_create("settings");
    tcase_add_loop_test(tests, a_mistake_is_named_with_its_place, 0, COUNT_OF(MISTAKES));
    tcase_add_test(tests, the_default_retries_span_hours);
    tcase_add_test(tests, a_variable_wins_over_the_file_and_overrides_inherit_from_it);
    tcase_add_loop_test(tests, broker_urls_are_read_as_providers_print_them, 0, COUNT_OF(URLS));
    tcase_add_test(tests, a_raw_base64_password_is_not_shown_as_the_database_name);
    return tests;
}
