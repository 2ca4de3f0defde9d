/* Any text is parsed or refused, and a password that is escaped in full comes back whole and is never shown. */
#include "config/amqp_url.h"
#include "fuzz.h"

static void check_any(const char *text)
{
    struct error err;
    struct amqp_url url;
    if (amqp_url_parse(text, &url, &err)) {
        PROPERTY(*url.user && *url.host && *url.vhost && url.port >= 1 && url.port <= 65535);
        free(amqp_url_describe(&url));
    }
    amqp_url_clear(&url);
}

static void check_password(const char *password)
{
    char *escaped = xcalloc(strlen(password) + 1, 3);
    for (size_t i = 0; password[i]; i++)
        (void)sprintf(escaped + 3 * i, "%%%02X", (unsigned char)password[i]);
    char *text = xasprintf("amqp://user:%s@host/vhost", escaped);

    struct error err;
    struct amqp_url url;
    PROPERTY(amqp_url_parse(text, &url, &err) && strcmp(url.password, password) == 0);
    char *shown = amqp_url_describe(&url);
    PROPERTY(strcmp(shown, "amqp://user:***@host:5672/vhost") == 0);
    free(shown);
    amqp_url_clear(&url);
    free(text);
    free(escaped);
}

/* One that is pasted in raw may be refused, but no piece of it may be taken for something else. */
static void check_raw_password(const char *password)
{
    char *text = xasprintf("amqp://user:%s@host/vhost", password);
    struct error err;
    struct amqp_url url;
    if (amqp_url_parse(text, &url, &err))
        PROPERTY(strcmp(url.user, "user") == 0 && strcmp(url.host, "host") == 0 && strcmp(url.vhost, "vhost") == 0);
    amqp_url_clear(&url);
    free(text);
}

static void fuzz(const char *text, const char *other)
{
    check_any(text);
    check_password(other);
    check_raw_password(other);
}
