/* Lets one thread cut another's sleep short. A wake-up that comes before the sleep is not lost. */
#pragma once

#include <stdint.h>

struct waker {
    int fd;
};

void waker_open(struct waker *waker);
void waker_close(struct waker *waker);
void waker_wake(const struct waker *waker);

/* Sleeps until woken, until deadline_ms, or until poll(2) reports the events on fd, which may be -1.
 * Returns the events reported. */
short waker_sleep_on(const struct waker *waker, int fd, short events, int64_t deadline_ms);
void waker_sleep(const struct waker *waker, int64_t deadline_ms);
