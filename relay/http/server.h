/* An HTTP server with one thread of its own, which takes no signals. The only user of libmicrohttpd. */
#pragma once

#include "base/address.h"
#include "core/event.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_CONFLICT = 409,
    HTTP_TOO_LARGE = 413,
    HTTP_FAILED = 500,
    HTTP_UNAVAILABLE = 503,
};

struct request {
    struct MHD_Connection *connection;
    const char *method;
    const char *path;
    struct span body;
};

struct response {
    enum http_status status;
    const char *type;
    char *body; /* the server frees it */
};

struct service {
    void *context;
    size_t max_body_bytes;

    /* Returns NULL, or why the request is forbidden. It is asked before any of the body is read. Optional. */
    const char *(*refuse)(void *context, const struct request *request);
    struct response (*answer)(void *context, const struct request *request);
};

/* The service must outlive the server. */
struct MHD_Daemon *server_open(struct address *address, const struct service *service, struct error *err);

/* Waits for the answer that is being made. Takes NULL too. */
void server_close(struct MHD_Daemon *server);

/* NULL if there is none. */
const char *request_header(const struct request *request, const char *name);
bool request_only_reads(const struct request *request);

/* One line of plain text. */
struct response response_line(enum http_status status, const char *text);
