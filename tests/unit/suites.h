#pragma once

#include <check.h>

#include "core/event.h"

TCase *backoff_tests(void);
TCase *cursor_tests(void);
TCase *lanes_tests(void);
TCase *settings_tests(void);
TCase *simulation_tests(void);
TCase *text_tests(void);
TCase *window_tests(void);

/* The key may be NULL. */
struct event *make_event(int64_t id, const char *message_id, const char *exchange, const char *key);
