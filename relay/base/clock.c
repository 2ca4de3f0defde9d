#include "base/clock.h"

#include <limits.h>
#include <poll.h>
#include <stddef.h>
#include <time.h>

int64_t clock_now_ms(void)
{
    /* Unlike CLOCK_MONOTONIC it counts a suspend, after which a lease must look expired. */
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_unix_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int clock_timeout_until(int64_t deadline_ms)
{
    const int64_t left_ms = deadline_ms - clock_now_ms();
    if (left_ms < 0)
        return 0;
    return left_ms > INT_MAX ? INT_MAX : (int)left_ms;
}

void clock_sleep_ms(int64_t duration_ms)
{
    poll(NULL, 0, clock_timeout_until(clock_now_ms() + duration_ms));
}
