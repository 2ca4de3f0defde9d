#include "broker/connection.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "broker/wire.h"

enum { FRAME_MAX = 131072, FRAME_MIN = 8192, WRITE_PATIENCE_MS = 5000 };

struct broker {
    amqp_connection_state_t wire;
    SSL *tls; /* the library's; NULL on plain TCP */
    char *address;
    bool blocked;
    struct short_text alarm;
    int close_code;
    int certificate_problem;
    bool wants_certificate;
};

struct short_text wire_text(amqp_bytes_t bytes)
{
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text, "%.*s", (int)bytes.len, bytes.len ? (const char *)bytes.bytes : "");
    text_mend_utf8(out.text);
    return out;
}

amqp_connection_state_t wire_of(const struct broker *broker)
{
    return broker->wire;
}

bool wire_check(const struct broker *broker, int status, struct error *err)
{
    return status >= 0 ||
           error_set(err, ERROR_UNAVAILABLE, "RabbitMQ at %s: %s", broker->address, amqp_error_string2(status));
}

static bool closed_by_broker(struct broker *broker, const amqp_connection_close_t *close, struct error *err)
{
    broker->close_code = close->reply_code;
    error_set(err, ERROR_UNAVAILABLE, "RabbitMQ at %s: %s", broker->address, wire_text(close->reply_text).text);
    amqp_send_method(broker->wire, 0, AMQP_CONNECTION_CLOSE_OK_METHOD, &(amqp_connection_close_ok_t){0});
    return false;
}

bool wire_check_reply(struct broker *broker, amqp_channel_t channel, amqp_rpc_reply_t reply, struct error *err)
{
    if (reply.reply_type != AMQP_RESPONSE_SERVER_EXCEPTION)
        return reply.reply_type == AMQP_RESPONSE_NORMAL || wire_check(broker, MIN(reply.library_error, -1), err);
    if (reply.reply.id == AMQP_CONNECTION_CLOSE_METHOD)
        return closed_by_broker(broker, reply.reply.decoded, err);
    const amqp_channel_close_t *close = reply.reply.decoded;
    error_set(err, close->reply_code == AMQP_ACCESS_REFUSED ? ERROR_DENIED : ERROR_INPUT, "%s",
              wire_text(close->reply_text).text);
    amqp_send_method(broker->wire, channel, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0});
    return false;
}

/* Returns how much was sent, which is 0 if the socket is full, or -1. */
static ssize_t write_some(const struct broker *broker, const unsigned char *bytes, size_t length)
{
    if (!broker->tls) {
        const ssize_t sent = send(broker_socket(broker), bytes, length, MSG_NOSIGNAL);
        return sent < 0 && errno == EAGAIN ? 0 : sent;
    }
    const int sent = SSL_write(broker->tls, bytes, (int)length);
    if (sent > 0)
        return sent;
    return SSL_get_error(broker->tls, sent) == SSL_ERROR_WANT_WRITE ? 0 : -1;
}

bool wire_write(struct broker *broker, const unsigned char *bytes, size_t length, struct error *err)
{
    while (length > 0) {
        const ssize_t sent = write_some(broker, bytes, length);
        if (sent < 0)
            return wire_check(broker, AMQP_STATUS_SOCKET_ERROR, err);
        if (sent == 0 &&
            poll(&(struct pollfd){.fd = broker_socket(broker), .events = POLLOUT}, 1, WRITE_PATIENCE_MS) == 0)
            return wire_check(broker, AMQP_STATUS_TIMEOUT, err);
        bytes += sent;
        length -= (size_t)sent;
    }
    return true;
}

bool wire_read_bytes(struct broker *broker, char *into, size_t room, size_t *received, struct error *err)
{
    const ssize_t result =
        broker->tls ? SSL_read(broker->tls, into, (int)room) : recv(broker_socket(broker), into, room, 0);
    *received = result > 0 ? (size_t)result : 0;
    if (result > 0 ||
        (broker->tls ? SSL_get_error(broker->tls, (int)result) == SSL_ERROR_WANT_READ : result < 0 && errno == EAGAIN))
        return true;
    return wire_check(broker, AMQP_STATUS_CONNECTION_CLOSED, err);
}

bool wire_read(struct broker *broker, amqp_frame_t *frame, struct error *err)
{
    for (;;) {
        amqp_maybe_release_buffers(broker->wire);
        /* With a timeout of zero, the library would never send a heartbeat or miss one. */
        const int status = amqp_simple_wait_frame_noblock(broker->wire, frame, &(struct timeval){.tv_usec = 1});
        if (status == AMQP_STATUS_TIMEOUT) {
            frame->frame_type = 0;
            return true;
        }
        if (!wire_check(broker, status, err))
            return false;
        if (frame->channel != 0)
            return true;

        const amqp_method_number_t method = frame->frame_type == AMQP_FRAME_METHOD ? frame->payload.method.id : 0;
        if (method == AMQP_CONNECTION_CLOSE_METHOD)
            return closed_by_broker(broker, frame->payload.method.decoded, err);
        if (method == AMQP_CONNECTION_BLOCKED_METHOD)
            broker->alarm = wire_text(((const amqp_connection_blocked_t *)frame->payload.method.decoded)->reason);
        if (method == AMQP_CONNECTION_BLOCKED_METHOD || method == AMQP_CONNECTION_UNBLOCKED_METHOD)
            broker->blocked = method == AMQP_CONNECTION_BLOCKED_METHOD;
    }
}

/* rabbitmq-c exposes only the context of its TLS session, but wire_write needs the session. */
static void note_session(const SSL *ssl, int where, int result)
{
    (void)where;
    (void)result;
    struct broker *broker = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    broker->tls = (SSL *)ssl;
    broker->wants_certificate |= SSL_get_state(ssl) == TLS_ST_CR_CERT_REQ;
}

/* Left to itself, OpenSSL would wait for a passphrase on the terminal. */
static int refuse_passphrase(char *buffer, int size, int writing, void *unused)
{
    (void)writing;
    (void)unused;
    memset(buffer, 0, (size_t)size);
    return -1;
}

/* rabbitmq-c reports every TLS failure alike, so the reason is noted on the way. */
static int note_certificate(int valid, X509_STORE_CTX *store)
{
    const SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    struct broker *broker = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    if (!valid)
        broker->certificate_problem = X509_STORE_CTX_get_error(store);
    return valid;
}

static const char *either(const char *from_url, const char *from_settings)
{
    return from_url ? from_url : from_settings;
}

static bool set_up_tls(struct broker *broker, amqp_socket_t *socket, const struct broker_settings *settings,
                       const struct amqp_url *url, struct error *err)
{
    const char *ca_file = either(url->cacertfile, settings->ca_file);
    const char *cert_file = either(url->certfile, settings->cert_file);
    const char *key_file = either(url->keyfile, *settings->key_file ? settings->key_file : cert_file);
    SSL_CTX *context = amqp_ssl_socket_get_context(socket);
    SSL_CTX_set_app_data(context, broker);
    SSL_CTX_set_info_callback(context, note_session);
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    if (!(*ca_file ? SSL_CTX_load_verify_file(context, ca_file) : SSL_CTX_set_default_verify_paths(context)))
        return error_set(err, ERROR_CONFIG, "cannot load CA certificates from %s", ca_file);
    if (*cert_file && amqp_ssl_socket_set_key(socket, cert_file, key_file) != AMQP_STATUS_OK)
        return error_set(err, ERROR_CONFIG,
                         "cannot load the client certificate %s with the key %s; they must be a matching pair in PEM, "
                         "without a passphrase",
                         cert_file, key_file);

    /* OpenSSL does the checking, because rabbitmq-c's own does not know certificates for IP addresses. */
    amqp_ssl_socket_set_verify_hostname(socket, false);
    if (url->verify && strcmp(url->verify, "verify_none") == 0) {
        amqp_ssl_socket_set_verify_peer(socket, false);
        return true;
    }
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(context);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, note_certificate);
    return X509_VERIFY_PARAM_set1_ip_asc(checks, url->host) || X509_VERIFY_PARAM_set1_host(checks, url->host, 0) ||
           error_set(err, ERROR_CONFIG, "%s is not a host name that a certificate can have", url->host);
}

/* A broker that dislikes how a connection begins just hangs up, so the likely reason is added. */
static const char *greeting_hint(const struct broker *broker, const struct amqp_url *url, int status)
{
    if (status == AMQP_STATUS_OK || status == AMQP_STATUS_TIMEOUT || status == AMQP_STATUS_HOSTNAME_RESOLUTION_FAILED)
        return NULL;
    if (status == AMQP_STATUS_BROKER_UNSUPPORTED_SASL_METHOD)
        return "check auth_mechanism in broker.url against the broker's auth_mechanisms";
    if (broker->wants_certificate)
        return "it asked for a client certificate, so check broker.cert_file and broker.key_file";
    if (!url->tls)
        return "if that port speaks TLS, start broker.url with amqps://";
    if (status == AMQP_STATUS_SSL_CONNECTION_FAILED)
        return "if that port does not speak TLS, start broker.url with amqp://";
    return NULL;
}

static bool check_greeting(const struct broker *broker, const struct amqp_url *url, int status, struct error *err)
{
    const char *hint = greeting_hint(broker, url, status);
    if (!hint)
        return wire_check(broker, status, err);
    return error_set(err, ERROR_UNAVAILABLE, "RabbitMQ at %s: %s; %s", broker->address, amqp_error_string2(status),
                     hint);
}

static bool connect_socket(struct broker *broker, const struct broker_settings *settings, const struct amqp_url *url,
                           struct error *err)
{
    const int64_t timeout_ms =
        url->connection_timeout_ms > 0 ? url->connection_timeout_ms : settings->connect_timeout_ms;
    struct timeval timeout = {.tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000};
    amqp_set_handshake_timeout(broker->wire, &timeout);
    amqp_set_rpc_timeout(broker->wire, &timeout);

    amqp_socket_t *socket = must(url->tls ? amqp_ssl_socket_new(broker->wire) : amqp_tcp_socket_new(broker->wire));
    if (url->tls && !set_up_tls(broker, socket, settings, url, err))
        return false;
    const int status = amqp_socket_open_noblock(socket, url->host, url->port, &timeout);
    if (broker->certificate_problem)
        return error_set(err, ERROR_UNAVAILABLE, "RabbitMQ at %s: its certificate is not trusted: %s", broker->address,
                         X509_verify_cert_error_string(broker->certificate_problem));
    if (status == AMQP_STATUS_SOCKET_ERROR)
        return error_set(err, ERROR_UNAVAILABLE, "RabbitMQ at %s: the connection was refused, or there is no route",
                         broker->address);
    return check_greeting(broker, url, status, err);
}

static amqp_table_entry_t text_entry(const char *key, const char *text)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(key), {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(text)}}};
}

static bool log_in(struct broker *broker, const struct broker_settings *settings, const struct amqp_url *url,
                   const char *name, struct error *err)
{
    /* Unless asked, the broker says nothing of an alarm or of a deleted queue. */
    amqp_table_entry_t capabilities[] = {
        {amqp_cstring_bytes("connection.blocked"), {AMQP_FIELD_KIND_BOOLEAN, {.boolean = true}}},
        {amqp_cstring_bytes("consumer_cancel_notify"), {AMQP_FIELD_KIND_BOOLEAN, {.boolean = true}}},
    };
    amqp_table_entry_t entries[] = {
        {amqp_cstring_bytes("capabilities"),
         {AMQP_FIELD_KIND_TABLE, {.table = {COUNT_OF(capabilities), capabilities}}}},
        text_entry("product", "outbox-relay"),
        text_entry("version", RELAY_VERSION),
        text_entry("connection_name", name),
    };
    const amqp_table_t properties = {COUNT_OF(entries), entries};

    char *password = *settings->password_file ? text_read_secret(settings->password_file, err) : xstrdup(url->password);
    if (!password)
        return false;
    const bool external = url->auth_mechanism && strcasecmp(url->auth_mechanism, "external") == 0;
    const amqp_rpc_reply_t reply = amqp_login_with_properties(
        broker->wire, url->vhost, (int)MAX(url->channel_max, 0),
        url->frame_max > 0 ? (int)MIN(MAX(url->frame_max, FRAME_MIN), FRAME_MAX) : FRAME_MAX,
        (int)(url->heartbeat_s > 0 ? url->heartbeat_s : settings->heartbeat_ms / 1000), &properties,
        external ? AMQP_SASL_METHOD_EXTERNAL : AMQP_SASL_METHOD_PLAIN, url->user, password);
    free(password);
    if (reply.reply_type == AMQP_RESPONSE_LIBRARY_EXCEPTION)
        return check_greeting(broker, url, MIN(reply.library_error, -1), err);
    return wire_check_reply(broker, 0, reply, err);
}

struct broker *broker_open(const struct broker_settings *settings, const struct amqp_url *url, const char *name,
                           struct error *err)
{
    struct broker *broker = xcalloc(1, sizeof *broker);
    broker->wire = must(amqp_new_connection());
    broker->address = xasprintf("%s:%d", url->host, url->port);
    if (connect_socket(broker, settings, url, err) && log_in(broker, settings, url, name, err))
        return broker;
    broker_close(broker, false);
    return NULL;
}

struct broker *broker_open_any(const struct broker_settings *settings, size_t *next, const char *name,
                               struct error *err)
{
    struct broker *broker = NULL;
    for (size_t tried = 0; !broker && tried < settings->urls.count; tried++)
        broker = broker_open(settings, &settings->urls.url[(*next)++ % settings->urls.count], name, err);
    return broker;
}

void broker_close(struct broker *broker, bool polite)
{
    if (!broker)
        return;
    if (polite) {
        amqp_set_rpc_timeout(broker->wire, &(struct timeval){.tv_sec = 1});
        amqp_connection_close(broker->wire, AMQP_REPLY_SUCCESS);
    }
    amqp_destroy_connection(broker->wire);
    ERR_clear_error();
    free(broker->address);
    free(broker);
}

const char *broker_address(const struct broker *broker)
{
    return broker->address;
}

int broker_socket(const struct broker *broker)
{
    return amqp_get_sockfd(broker->wire);
}

int64_t broker_heartbeat_ms(const struct broker *broker)
{
    return INT64_C(1000) * amqp_get_heartbeat(broker->wire);
}

const char *broker_blocked_by(const struct broker *broker)
{
    return broker->blocked ? broker->alarm.text : NULL;
}

bool broker_took_offence(const struct broker *broker)
{
    return broker->close_code >= AMQP_FRAME_ERROR;
}
