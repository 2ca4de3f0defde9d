/* The daemon's own time is monotonic. Due times, leases and expiry use the database's clock. */
#pragma once

#include <stdint.h>

#define NEVER INT64_MAX

int64_t clock_now_ms(void);

/* Only for times that go to another machine. */
int64_t clock_unix_ms(void);

/* The timeout to give poll(2) so that it returns at deadline_ms. */
int clock_timeout_until(int64_t deadline_ms);

void clock_sleep_ms(int64_t duration_ms);
