#include "base/thread.h"

#include <stdlib.h>

#include "base/log.h"

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) != 0) {
        log_error("cannot_start_thread", LOG_STR("thread", name));
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}
