#include "base/waker.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

void waker_open(struct waker *waker)
{
    waker->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (waker->fd < 0) {
        perror("outbox-relay: eventfd");
        abort();
    }
}

void waker_close(struct waker *waker)
{
    close(waker->fd);
}

void waker_wake(const struct waker *waker)
{
    eventfd_write(waker->fd, 1);
}

short waker_sleep_on(const struct waker *waker, int fd, short events, int64_t deadline_ms)
{
    struct pollfd watched[] = {{.fd = waker->fd, .events = POLLIN}, {.fd = fd, .events = events}};
    eventfd_t count;
    if (poll(watched, 2, clock_timeout_until(deadline_ms)) > 0 && watched[0].revents)
        eventfd_read(waker->fd, &count);
    return watched[1].revents;
}

void waker_sleep(const struct waker *waker, int64_t deadline_ms)
{
    waker_sleep_on(waker, -1, 0, deadline_ms);
}
