#include "http/console.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "http/api.h"
#include "http/assets.h"

enum {
    TOKEN_LENGTH = 2 * CONSOLE_TOKEN_BYTES,
    MAX_BODY_BYTES = 40 << 20, /* the largest payload, with each of its bytes escaped */
};

static bool starts_with(const char *text, const char *start)
{
    return text && strncmp(text, start, strlen(start)) == 0;
}

/* On any port, since a tunnel may change that. Another name means that someone's DNS points here. */
static bool is_loopback(const char *host)
{
    static const char *const NAMES[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (!starts_with(host, NAMES[i]))
            continue;
        const char *rest = host + strlen(NAMES[i]);
        return !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
    }
    return false;
}

static bool is_cross_site(const struct request *request, const char *host)
{
    const char *site = request_header(request, "Sec-Fetch-Site");
    const char *origin = request_header(request, "Origin");
    return (site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0) ||
           (origin && !(starts_with(origin, "http://") && strcmp(origin + strlen("http://"), host) == 0));
}

static const char *refuse(void *console_pointer, const struct request *request)
{
    const struct console *console = console_pointer;
    const char *host = request_header(request, "Host");
    const char *path = request->path;
    if (!is_loopback(host))
        return "the console answers only to 127.0.0.1 and localhost";
    if (is_cross_site(request, host))
        return "the console takes no requests from other sites; paste its link into the address bar";
    if (strlen(path) < TOKEN_LENGTH + 2 || path[0] != '/' || path[TOKEN_LENGTH + 1] != '/' ||
        CRYPTO_memcmp(path + 1, console->token, TOKEN_LENGTH) != 0)
        return "the token is wrong; open the link that 'outbox-relay console' printed";
    return NULL;
}

static enum http_status status_for(enum error_kind kind)
{
    static const enum http_status STATUSES[ERROR_OTHER + 1] = {[ERROR_INPUT] = HTTP_BAD_REQUEST,
                                                               [ERROR_DENIED] = HTTP_FORBIDDEN,
                                                               [ERROR_BUSY] = HTTP_CONFLICT,
                                                               [ERROR_UNAVAILABLE] = HTTP_UNAVAILABLE};
    return STATUSES[kind] ? STATUSES[kind] : HTTP_FAILED;
}

static struct response run_call(struct console *console, const struct api_call *call, struct span body)
{
    struct error err;
    json_error_t problem;
    json_t *input = json_loadb(body.bytes, body.length, JSON_REJECT_DUPLICATES, &problem);
    char *output = NULL;
    if (!input)
        error_set(&err, ERROR_INPUT, "the request is not JSON: %s", problem.text);
    else if (console->db || (console->db = db_open(console->database, "console", console->database->timeout_ms, &err)))
        output = api_run(call, console->db, console->actor, input, &err);
    json_decref(input);
    if (output)
        return (struct response){HTTP_OK, "application/json", output};

    if (err.kind == ERROR_UNAVAILABLE) {
        db_close(console->db);
        console->db = NULL;
    }
    text_mend_utf8(err.message);
    return response_line(status_for(err.kind), err.message);
}

static struct response answer(void *console, const struct request *request)
{
    const char *path = request->path + TOKEN_LENGTH + 2;
    const struct asset *asset = asset_at(path);
    if (asset && request_only_reads(request))
        return (struct response){HTTP_OK, asset->type, xstrdup(asset->text)};

    const struct api_call *call = starts_with(path, "api/") ? api_call_named(path + strlen("api/")) : NULL;
    if (!call)
        return response_line(HTTP_NOT_FOUND, "there is nothing here");
    if (strcmp(request->method, "POST") != 0 ||
        !starts_with(request_header(request, "Content-Type"), "application/json"))
        return response_line(HTTP_WRONG_METHOD, "use POST, with application/json");
    return run_call(console, call, request->body);
}

struct service console_service(struct console *console)
{
    unsigned char secret[CONSOLE_TOKEN_BYTES];
    arc4random_buf(secret, sizeof secret);
    for (size_t i = 0; i < sizeof secret; i++)
        (void)snprintf(console->token + 2 * i, 3, "%02x", secret[i]);
    return (struct service){console, MAX_BODY_BYTES, refuse, answer};
}
