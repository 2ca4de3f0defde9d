#include "config/amqp_url.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <uriparser/Uri.h>

#include "base/memory.h"

/* The options of RabbitMQ's URI specification that apply here. Other clients' options are ignored. */
static const struct query_option {
    const char *name;
    size_t offset;
    int64_t min;
    int64_t max; /* 0 for a text */
} OPTIONS[] = {
    {"heartbeat", offsetof(struct amqp_url, heartbeat_s), 0, 65535},
    {"connection_timeout", offsetof(struct amqp_url, connection_timeout_ms), 1, 3600000},
    {"frame_max", offsetof(struct amqp_url, frame_max), 0, INT32_MAX},
    {"channel_max", offsetof(struct amqp_url, channel_max), 0, 65535},
    {"cacertfile", offsetof(struct amqp_url, cacertfile), 0, 0},
    {"certfile", offsetof(struct amqp_url, certfile), 0, 0},
    {"keyfile", offsetof(struct amqp_url, keyfile), 0, 0},
    {"verify", offsetof(struct amqp_url, verify), 0, 0},
    {"auth_mechanism", offsetof(struct amqp_url, auth_mechanism), 0, 0},
};

static char *unescape(const char *first, const char *after_last, const char *fallback)
{
    if (!first || first == after_last)
        return xstrdup(fallback);
    char *text = must(strndup(first, (size_t)(after_last - first)));
    uriUnescapeInPlaceA(text);
    return text;
}

static bool parse_number(const char *text, int64_t min, int64_t max, int64_t *number)
{
    char *end;
    *number = strtoll(text, &end, 10);
    return end != text && !*end && *number >= min && *number <= max;
}

static bool take_option(struct amqp_url *url, const struct query_option *option, const char *value, struct error *err)
{
    void *field = (char *)url + option->offset;
    if (option->max == 0) {
        free(*(char **)field);
        *(char **)field = xstrdup(value);
    } else if (!parse_number(value, option->min, option->max, field)) {
        return error_set(err, ERROR_CONFIG, "its option %s must be a number from %lld to %lld", option->name,
                         (long long)option->min, (long long)option->max);
    }
    return true;
}

static bool take_query(struct amqp_url *url, UriTextRangeA query, struct error *err)
{
    UriQueryListA *list = NULL;
    if (query.first)
        uriDissectQueryMallocA(&list, NULL, query.first, query.afterLast);
    bool ok = true;
    for (const UriQueryListA *item = list; ok && item; item = item->next) {
        for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
            if (strcmp(item->key, OPTIONS[i].name) == 0)
                ok = take_option(url, &OPTIONS[i], item->value ? item->value : "", err);
        }
    }
    uriFreeQueryListA(list);
    return ok;
}

static bool take_parts(struct amqp_url *url, const UriUriA *uri, const char *authority, struct error *err)
{
    const UriTextRangeA login = uri->userInfo;
    const char *colon = login.first ? memchr(login.first, ':', (size_t)(login.afterLast - login.first)) : NULL;
    url->user = unescape(login.first, colon ? colon : login.afterLast, "guest");
    url->password = colon ? unescape(colon + 1, login.afterLast, "") : xstrdup("guest");
    url->host = unescape(uri->hostText.first, uri->hostText.afterLast, "localhost");

    const char *path = authority + strcspn(authority, "/?");
    path += *path == '/';
    const char *path_end = path + strcspn(path, "?");
    url->vhost = unescape(path, path_end - (path_end > path && path_end[-1] == '/'), "/");

    char *port_text = unescape(uri->portText.first, uri->portText.afterLast, url->tls ? "5671" : "5672");
    int64_t port;
    const bool port_is_valid = parse_number(port_text, 1, 65535, &port);
    free(port_text);
    if (!port_is_valid)
        return error_set(err, ERROR_CONFIG, "its port must be from 1 to 65535");
    url->port = (int)port;
    return take_query(url, uri->query, err);
}

/* Escapes the characters of a login or vhost that are not allowed raw, but cannot be misread either. */
static char *escape_leniently(const char *text)
{
    const char *login_end = strrchr(text, '@');
    char *escaped = xcalloc(strlen(text) + 1, 3);
    for (char *out = escaped; *text; text++) {
        const bool in_login = login_end && text < login_end;
        if ((unsigned char)*text >= 0x80 || strchr(in_login ? "\"<>\\^`{|}[]" : "\"<>\\^`{|}", *text))
            out += sprintf(out, "%%%02X", (unsigned char)*text);
        else
            *out++ = *text;
    }
    return escaped;
}

static bool parse_escaped(const char *text, struct amqp_url *url, struct error *err)
{
    /* An '@' past the host is the end of a password with a raw '/' or '?', which would be logged as the vhost. */
    const char *authority = strchr(text, '/') + 2;
    UriUriA uri;
    if (strchr(authority + strcspn(authority, "/?"), '@') || strchr(text, '#') || strstr(text, "%00") ||
        uriParseSingleUriA(&uri, text, NULL) != URI_SUCCESS)
        return error_set(err, ERROR_CONFIG,
                         "it is not a valid URL; in a password or vhost, write @ as %%40, / as %%2F, # as %%23, "
                         "? as %%3F, %% as %%25 and so on");
    const bool ok = take_parts(url, &uri, authority, err);
    uriFreeUriMembersA(&uri);
    return ok;
}

bool amqp_url_parse(const char *text, struct amqp_url *url, struct error *err)
{
    *url = (struct amqp_url){.heartbeat_s = -1, .connection_timeout_ms = -1, .frame_max = -1, .channel_max = -1};
    url->text = xstrdup(text);
    url->tls = strncasecmp(text, "amqps://", 8) == 0;
    if (!url->tls && strncasecmp(text, "amqp://", 7) != 0)
        return error_set(err, ERROR_CONFIG, "it must start with amqp:// or amqps://");

    char *escaped = escape_leniently(text);
    const bool ok = parse_escaped(escaped, url, err);
    free(escaped);
    return ok;
}

void amqp_url_clear(struct amqp_url *url)
{
    char *texts[] = {url->text,       url->user,     url->password, url->host,   url->vhost,
                     url->cacertfile, url->certfile, url->keyfile,  url->verify, url->auth_mechanism};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    *url = (struct amqp_url){0};
}

char *amqp_url_describe(const struct amqp_url *url)
{
    const bool ipv6 = strchr(url->host, ':') != NULL;
    return xasprintf("%s://%s:***@%s%s%s:%d/%s", url->tls ? "amqps" : "amqp", url->user, ipv6 ? "[" : "", url->host,
                     ipv6 ? "]" : "", url->port, strcmp(url->vhost, "/") == 0 ? "%2F" : url->vhost);
}
