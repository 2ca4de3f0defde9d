#include "daemon/daemon.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/version.h"
#include "daemon/consumer.h"
#include "daemon/janitor.h"
#include "daemon/leader.h"
#include "daemon/preflight.h"
#include "daemon/pump.h"
#include "daemon/sampler.h"
#include "daemon/watcher.h"

enum { STOP_DEADLINE_S = 9, JOIN_POLL_MS = 10 };

struct daemon {
    struct relay *relay;
    struct leader leader;
    const char *config_path;
    sigset_t signals;
    struct settings *next_settings;
    atomic_bool reload_wanted;
    atomic_bool done;
};

static void begin_exit(struct daemon *daemon)
{
    if (!atomic_exchange(&daemon->relay->exiting, true))
        alarm(STOP_DEADLINE_S);
    relay_stop(daemon->relay);
}

/* Any other thread can be stuck on a server, so this one does nothing else. */
static void *answer_signals(void *daemon_pointer)
{
    struct daemon *daemon = daemon_pointer;
    for (int signal; sigwait(&daemon->signals, &signal) == 0 && !daemon->done;) {
        if (signal == SIGHUP) {
            daemon->reload_wanted = true;
            waker_wake(&daemon->relay->leader_waker);
        } else if (signal == SIGALRM) {
            log_warn("stopped", LOG_STR("note", "a server did not answer; what was in flight will be sent again"));
            _exit(EXIT_SUCCESS);
        } else {
            log_info("stopping");
            begin_exit(daemon);
        }
    }
    return NULL;
}

/* Trying new settings can take longer than the lease lasts, so it has a thread of its own. */
static void *check_new_settings(void *daemon_pointer)
{
    struct daemon *daemon = daemon_pointer;
    struct error err;
    struct settings *next = preflight_load(daemon->config_path, &err);
    if (next && preflight_reload(daemon->relay->settings, next, &err)) {
        daemon->next_settings = next;
    } else {
        log_error("reload_refused", LOG_STR("reason", err.message));
        settings_free(next);
    }
    return NULL;
}

/* Waits for a thread, and keeps the lease meanwhile. */
static void join(struct daemon *daemon, pthread_t thread)
{
    int64_t beat_at_ms = clock_now_ms() + 500;
    while (pthread_tryjoin_np(thread, NULL) != 0) {
        struct error ignored;
        if (clock_now_ms() >= beat_at_ms && !leader_beat(&daemon->leader, &beat_at_ms, &ignored))
            beat_at_ms = NEVER;
        clock_sleep_ms(JOIN_POLL_MS);
    }
}

/* Runs until it is time to exit, or next_settings are ready. */
static bool serve(struct daemon *daemon, struct error *err)
{
    struct relay *relay = daemon->relay;
    const pthread_t pump = thread_start("pump", pump_run, relay);
    const pthread_t watcher = thread_start("watcher", watcher_run, relay);
    const pthread_t janitor = thread_start("janitor", janitor_run, relay);
    const pthread_t sampler = thread_start("sampler", sampler_run, relay);

    bool ok = true;
    while (!relay->exiting && !daemon->next_settings) {
        int64_t beat_at_ms;
        if (!(ok = leader_beat(&daemon->leader, &beat_at_ms, err)))
            begin_exit(daemon);
        else if (atomic_exchange(&daemon->reload_wanted, false))
            join(daemon, thread_start("reload", check_new_settings, daemon));
        else
            waker_sleep(&relay->leader_waker, beat_at_ms);
    }

    relay_stop(relay);
    join(daemon, pump);
    join(daemon, watcher);
    join(daemon, janitor);
    join(daemon, sampler);
    return ok;
}

bool daemon_run(struct relay *relay, const char *config_path, struct settings **settings, struct error *err)
{
    struct daemon daemon = {.relay = relay, .config_path = config_path, .leader.relay = relay};

    static const int SIGNALS[] = {SIGTERM, SIGINT, SIGHUP, SIGALRM};
    sigemptyset(&daemon.signals);
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        sigaddset(&daemon.signals, SIGNALS[i]);
    pthread_sigmask(SIG_BLOCK, &daemon.signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    const pthread_t signal_thread = thread_start("signals", answer_signals, &daemon);
    log_info("started", LOG_STR("version", RELAY_VERSION), LOG_STR("name", relay->name));

    relay->consumer = consumer_new(relay, *settings);
    const pthread_t consumer = thread_start("consumer", consumer_run, relay->consumer);
    bool ok;
    while ((ok = serve(&daemon, err)) && !relay->exiting) {
        const struct database_settings *old = &(*settings)->database;
        if (preflight_database_differs(old, &daemon.next_settings->database))
            leader_hang_up(&daemon.leader, true);
        settings_free(*settings);
        *settings = daemon.next_settings;
        daemon.next_settings = NULL;
        relay_use_settings(relay, *settings);
        consumer_reload(relay->consumer, *settings);
        relay->stopping = false;
        log_info("reloaded");
    }

    join(&daemon, consumer);
    consumer_free(relay->consumer);
    leader_hang_up(&daemon.leader, true);
    daemon.done = true;
    pthread_kill(signal_thread, SIGHUP);
    pthread_join(signal_thread, NULL);
    settings_free(daemon.next_settings);
    if (ok)
        log_info("stopped");
    return ok;
}
