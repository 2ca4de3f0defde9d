#include "daemon/preflight.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "broker/connection.h"
#include "config/load.h"
#include "db/schema.h"
#include "db/url.h"

enum { TRIAL_TIMEOUT_MS = 4000 };

struct settings *preflight_load(const char *path, struct error *err)
{
    struct settings *settings = settings_load(path, environ, err);
    char *described = settings ? db_describe_url(settings->database.url, err) : NULL;
    if (settings && !described) {
        error_wrap(err, "%s: database.url", settings_origin(settings, "database.url"));
        settings_free(settings);
        return NULL;
    }
    free(described);
    return settings;
}

bool preflight_require_broker(const struct settings *settings, struct error *err)
{
    return settings->broker.urls.count > 0 ||
           error_set(err, ERROR_CONFIG,
                     "broker.url is not set; set it in the file given with -c, or as in "
                     "OUTBOX_BROKER_URL=amqp://guest:guest@localhost");
}

static bool differs(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") != 0;
}

bool preflight_database_differs(const struct database_settings *a, const struct database_settings *b)
{
    return differs(a->url, b->url) || differs(a->password_file, b->password_file);
}

bool preflight_broker_differs(const struct broker_settings *a, const struct broker_settings *b)
{
    bool different = a->urls.count != b->urls.count || differs(a->password_file, b->password_file) ||
                     differs(a->ca_file, b->ca_file) || differs(a->cert_file, b->cert_file) ||
                     differs(a->key_file, b->key_file);
    for (size_t i = 0; !different && i < a->urls.count; i++)
        different = differs(a->urls.url[i].text, b->urls.url[i].text);
    return different;
}

static bool try_database(const struct database_settings *settings, struct error *err)
{
    struct db *db = db_open(settings, "reload", TRIAL_TIMEOUT_MS, err);
    const bool ok = db && schema_check(db, err);
    db_close(db);
    return ok;
}

static bool try_broker(const struct broker_settings *settings, struct error *err)
{
    struct broker *broker = broker_open_any(settings, &(size_t){0}, "outbox-relay reload", err);
    const bool ok = broker != NULL;
    broker_close(broker, true);
    return ok;
}

bool preflight_reload(const struct settings *current, const struct settings *next, struct error *err)
{
    if (!preflight_require_broker(next, err))
        return false;
    if (differs(current->broker.urls.url[0].vhost, next->broker.urls.url[0].vhost))
        return error_set(err, ERROR_CONFIG, "broker.url names another vhost, which takes a restart");
    if (differs(current->http_listen, next->http_listen))
        return error_set(err, ERROR_CONFIG, "http.listen has changed, which takes a restart");
    return (!preflight_database_differs(&current->database, &next->database) || try_database(&next->database, err)) &&
           (!preflight_broker_differs(&current->broker, &next->broker) || try_broker(&next->broker, err));
}
