#include "daemon/leader.h"

#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "db/lease.h"
#include "db/schema.h"

enum { LEADER_BEAT_MS = 1000, STANDBY_BEAT_MS = 500, CALL_TIMEOUT_MS = 4000 };

static bool send_heartbeat(struct leader *leader, bool *leading, struct error *err)
{
    struct relay *relay = leader->relay;
    const bool is_new_session = !leader->db;
    if (is_new_session && (!(leader->db = db_open(&relay->settings->database, "lease", CALL_TIMEOUT_MS, err))))
        return false;
    if (is_new_session && !schema_check(leader->db, err))
        return false;

    const struct broker_status broker = relay_broker_status(relay);
    const struct heartbeat heartbeat = {
        .relay_id = relay->id,
        .relay_name = relay->name,
        .vhost = relay->settings->broker.urls.url[0].vhost,
        .broker_state = broker_state_name(broker.state),
        .broker_detail = *broker.detail ? broker.detail : NULL,
        .is_new_session = is_new_session,
        .is_leading = relay_is_leading(relay),
    };
    return lease_heartbeat(leader->db, &heartbeat, leading, err);
}

static void take_role(struct leader *leader, bool leading, int64_t asked_at_ms)
{
    struct relay *relay = leader->relay;
    /* The clock is read afterwards, so a lapse that another thread saw is seen here too. */
    const int64_t led_until_ms = atomic_exchange(&relay->leads_until_ms, leading ? asked_at_ms + LEASE_MS : 0);
    const bool was_leading = clock_now_ms() < led_until_ms;
    if (leading != was_leading) {
        waker_wake(&relay->pump_waker);
        waker_wake(&relay->janitor_waker);
    }
    if (leader->role != (leading ? ROLE_LEADER : ROLE_STANDBY))
        log_info(leading ? "leading" : "standing_by");
    leader->role = leading ? ROLE_LEADER : ROLE_STANDBY;
}

/* An outage does not keep the service from having started. A schema or a role that cannot work does. */
static void show_life(const struct leader *leader)
{
    static const char *const STATUS[] = {
        [ROLE_UNKNOWN] = "waiting for PostgreSQL", [ROLE_LEADER] = "leading", [ROLE_STANDBY] = "standing by"};
    leader->relay->beat_at_ms = clock_now_ms();
    sd_notifyf(false, "READY=1\nWATCHDOG=1\nSTATUS=%s; broker %s", STATUS[leader->role],
               broker_state_name(relay_broker_status(leader->relay).state));
}

bool leader_beat(struct leader *leader, int64_t *next_at_ms, struct error *err)
{
    const int64_t asked_at_ms = clock_now_ms();
    bool leading = false;
    if (send_heartbeat(leader, &leading, err)) {
        leader->has_worked = true;
        leader->relay->reaches_database_until_ms = asked_at_ms + LEASE_MS;
        take_role(leader, leading, asked_at_ms);
        show_life(leader);
        *next_at_ms = asked_at_ms + (leading ? LEADER_BEAT_MS : STANDBY_BEAT_MS);
        return true;
    }

    /* Without this session, a standby may take over at any moment. */
    leader_hang_up(leader, false);
    leader->relay->leads_until_ms = 0;
    leader->relay->reaches_database_until_ms = 0;
    leader->role = ROLE_UNKNOWN;
    waker_wake(&leader->relay->pump_waker);
    if (err->kind == ERROR_SCHEMA || err->kind == ERROR_CONFIG || (err->kind == ERROR_DENIED && !leader->has_worked))
        return false;
    show_life(leader);
    *next_at_ms = outage_note(&leader->outage, "database_error", err);
    return true;
}

void leader_hang_up(struct leader *leader, bool resign)
{
    struct error err;
    if (resign && leader->db && !lease_resign(leader->db, leader->relay->id, &err))
        log_warn("database_error", LOG_STR("reason", err.message));
    db_close(leader->db);
    leader->db = NULL;
}
