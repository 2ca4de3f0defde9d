#include <stdlib.h>
#include <string.h>

#include "suites.h"

static struct span span_of(const char *text)
{
    return (struct span){text, text ? strlen(text) : 0};
}

struct event *make_event(int64_t id, const char *message_id, const char *exchange, const char *key)
{
    struct event *event = event_new((struct span[EVENT_TEXT_COUNT]){
        [EVENT_MESSAGE_ID] = span_of(message_id),
        [EVENT_EXCHANGE] = span_of(exchange),
        [EVENT_ROUTING_KEY] = span_of("q"),
        [EVENT_ORDERING_KEY] = span_of(key),
        [EVENT_PAYLOAD] = span_of("{}"),
    });
    event->id = id;
    event->size = event->payload_length;
    return event;
}

int main(void)
{
    Suite *suite = suite_create("unit");
    TCase *(*const cases[])(void) = {backoff_tests,    cursor_tests, lanes_tests, settings_tests,
                                     simulation_tests, text_tests,   window_tests};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        TCase *tests = cases[i]();
        tcase_set_timeout(tests, 600);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
