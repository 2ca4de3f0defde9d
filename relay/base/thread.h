/* Named threads. */
#pragma once

#include <pthread.h>

/* Aborts if it cannot. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
