#include "http/server.h"

#include <microhttpd.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { MAX_CONNECTIONS = 64, IDLE_TIMEOUT_S = 15 };

static const char *const EVERY_RESPONSE[][2] = {
    {"Cache-Control", "no-store"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "same-origin"},
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                                "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                                "require-trusted-types-for 'script'"},
};

struct upload {
    FILE *stream;
    char *bytes;
    size_t length;
    size_t received;
};

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

bool request_only_reads(const struct request *request)
{
    return strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0;
}

struct response response_line(enum http_status status, const char *text)
{
    return (struct response){status, "text/plain; charset=utf-8", xasprintf("%s\n", text)};
}

static enum MHD_Result respond(const struct request *request, struct response response)
{
    struct MHD_Response *reply =
        must(MHD_create_response_from_buffer(strlen(response.body), response.body, MHD_RESPMEM_MUST_FREE));
    MHD_add_response_header(reply, "Content-Type", response.type);
    for (size_t i = 0; i < COUNT_OF(EVERY_RESPONSE); i++)
        MHD_add_response_header(reply, EVERY_RESPONSE[i][0], EVERY_RESPONSE[i][1]);
    const enum MHD_Result queued = MHD_queue_response(request->connection, response.status, reply);
    MHD_destroy_response(reply);
    return queued;
}

static enum MHD_Result begin(const struct service *service, const struct request *request, void **state)
{
    const char *refusal = service->refuse ? service->refuse(service->context, request) : NULL;
    if (refusal)
        return respond(request, response_line(HTTP_FORBIDDEN, refusal));
    const char *announced = request_header(request, "Content-Length");
    if (announced && strtoull(announced, NULL, 10) > service->max_body_bytes) {
        char text[64];
        (void)snprintf(text, sizeof text, "the limit for a request is %zu bytes", service->max_body_bytes);
        return respond(request, response_line(HTTP_TOO_LARGE, text));
    }
    struct upload *upload = *state = xcalloc(1, sizeof *upload);
    upload->stream = must(open_memstream(&upload->bytes, &upload->length));
    return MHD_YES;
}

/* Called for the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result handle(void *service_pointer, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *piece, size_t *piece_length,
                              void **state)
{
    (void)version;
    const struct service *service = service_pointer;
    struct request request = {connection, method, path};
    struct upload *upload = *state;
    if (!upload)
        return begin(service, &request, state);

    const size_t length = *piece_length;
    *piece_length = 0;
    upload->received += length;
    /* In the middle of a body, the library allows no answer but hanging up. */
    if (length > 0)
        return upload->received <= service->max_body_bytes && fwrite(piece, length, 1, upload->stream) == 1 ? MHD_YES
                                                                                                            : MHD_NO;
    (void)fflush(upload->stream);
    request.body = (struct span){upload->bytes, upload->length};
    return respond(&request, service->answer(service->context, &request));
}

static void finish(void *unused, struct MHD_Connection *connection, void **state, enum MHD_RequestTerminationCode why)
{
    (void)unused, (void)connection, (void)why;
    struct upload *upload = *state;
    if (upload) {
        (void)fclose(upload->stream);
        free(upload->bytes);
    }
    free(upload);
    *state = NULL;
}

struct MHD_Daemon *server_open(struct address *address, const struct service *service, struct error *err)
{
    const int fd = address_listen(address, err);
    if (fd < 0)
        return NULL;

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct MHD_Daemon *server = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle, (void *)service, MHD_OPTION_LISTEN_SOCKET,
        fd, MHD_OPTION_NOTIFY_COMPLETED, finish, NULL, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!server)
        error_set(err, ERROR_OTHER, "cannot start the HTTP server");
    return server;
}

void server_close(struct MHD_Daemon *server)
{
    if (server)
        MHD_stop_daemon(server);
}
