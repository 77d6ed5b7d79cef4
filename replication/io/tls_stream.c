#include "replication/io/tls_stream.h"

#include "replication/io_ops.h"

#include <errno.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>

#define KEY_IDENTITY "twinsm"
#define PROOF_LABEL "EXPORTER-twinsm-key-proof"
#define CONTROL_BIT (1U << 31) /* of a frame's length */
/* A pre-shared key is bound to SHA-256, which leaves these two. The first is done in hardware. */
#define CIPHERS "-CIPHER-ALL:+AES-128-GCM:+CHACHA20-POLY1305"
#define PRIORITIES "SECURE128:-VERS-ALL:+VERS-TLS1.3:-KX-ALL:+ECDHE-PSK:-GROUP-DH-ALL:" CIPHERS

enum {
	LENGTH_SIZE = sizeof(uint32_t),
	RECORD_SIZE = 16384,
	READ_SIZE = 8192, /* libuv reads up to 32 times in a row, and that must stay a short step */
};

struct tls_keys {
	const struct pair_keys *accepted;
	gnutls_priority_t priorities;
	gnutls_psk_server_credentials_t server;
};

struct tls_stream {
	uv_tcp_t tcp;
	uv_connect_t connecting;
	gnutls_session_t session;
	const struct tls_keys *keys;
	struct pair_key key;
	gnutls_psk_client_credentials_t client;
	unsigned keys_tried;
	GByteArray *client_hello; /* what an accepted stream has received, until it answers */
	const struct stream_events *events;
	void *context;
	bool is_dialled, is_secured, claims_our_key;
	char remote[INET6_ADDRSTRLEN + IF_NAMESIZE];

	char sealed_in[READ_SIZE];
	size_t sealed_in_at, sealed_in_size;
	GByteArray *plain_in, *plain_out, *sealed_out;
};

struct write_request {
	uv_write_t request;
	GByteArray *bytes;
};

static bool is_closed(const struct tls_stream *stream)
{
	return uv_is_closing((const uv_handle_t *)&stream->tcp);
}

/* For calls that fail only when memory runs out, or GnuTLS has been stripped of TLS 1.3. */
static void must(int result)
{
	if (result < 0)
		g_error("GnuTLS: %s", gnutls_strerror(result));
}

static int find_key(gnutls_session_t session, const char *identity, gnutls_datum_t *key)
{
	struct tls_stream *stream = gnutls_transport_get_ptr(session);

	if (!g_str_equal(identity, KEY_IDENTITY) ||
	    stream->keys_tried >= stream->keys->accepted->count)
		return -1;
	stream->claims_our_key = true;
	stream->key = stream->keys->accepted->at[stream->keys_tried];
	key->size = sizeof stream->key.bytes;
	key->data = gnutls_malloc(key->size);
	if (!key->data)
		return -1;
	memcpy(key->data, stream->key.bytes, key->size);
	return 0;
}

struct tls_keys *tls_keys_new(const struct pair_keys *accepted)
{
	struct tls_keys *keys = g_new0(struct tls_keys, 1);

	keys->accepted = accepted;
	must(gnutls_priority_init(&keys->priorities, PRIORITIES, NULL));
	must(gnutls_psk_allocate_server_credentials(&keys->server));
	gnutls_psk_set_server_credentials_function(keys->server, find_key);
	return keys;
}

void tls_keys_free(struct tls_keys *keys)
{
	gnutls_psk_free_server_credentials(keys->server);
	gnutls_priority_deinit(keys->priorities);
	g_free(keys);
}

/* Output */

static ssize_t push(void *context, const void *bytes, size_t size)
{
	struct tls_stream *stream = context;

	g_clear_pointer(&stream->client_hello, g_byte_array_unref);
	g_byte_array_append(stream->sealed_out, bytes, size);
	return (ssize_t)size;
}

/* Failures are left to the reading side, which first delivers what the peer has sent. */
static void on_written(uv_write_t *request, G_GNUC_UNUSED int status)
{
	struct write_request *write = (struct write_request *)request;

	g_byte_array_unref(write->bytes);
	g_free(write);
}

static void write_sealed(struct tls_stream *stream)
{
	if (!stream->sealed_out->len)
		return;

	struct write_request *write = g_new(struct write_request, 1);
	uv_buf_t buffer = uv_buf_init((char *)stream->sealed_out->data, stream->sealed_out->len);

	write->bytes = stream->sealed_out;
	stream->sealed_out = g_byte_array_new();

	int status = uv_write(&write->request, (uv_stream_t *)&stream->tcp, &buffer, 1, on_written);

	if (status)
		on_written(&write->request, status);
}

static bool queue_frame(struct tls_stream *stream, const void *frame, size_t size, uint32_t flags)
{
	uint32_t length = GUINT32_TO_BE(size | flags);

	if (stream->tcp.write_queue_size + stream->plain_out->len + size > STREAM_BACKLOG_MAX)
		return false;
	g_byte_array_append(stream->plain_out, (const uint8_t *)&length, sizeof length);
	g_byte_array_append(stream->plain_out, frame, size);
	return true;
}

bool tls_stream_send(struct tls_stream *stream, const uint8_t *frame, size_t size)
{
	return queue_frame(stream, frame, size, 0);
}

bool tls_stream_send_control(struct tls_stream *stream, const void *frame, size_t size)
{
	return queue_frame(stream, frame, size, CONTROL_BIT);
}

void tls_stream_flush(struct tls_stream *stream)
{
	GByteArray *plain = stream->plain_out;

	/* push never refuses, so an error means a session whose end the reading side reports. */
	for (ssize_t at = 0, sealed = 0; at < (ssize_t)plain->len && sealed >= 0; at += sealed)
		sealed = gnutls_record_send(stream->session, plain->data + at, plain->len - at);
	g_byte_array_set_size(plain, 0);
	write_sealed(stream);
}

/* Input */

static ssize_t pull(void *context, void *bytes, size_t room)
{
	struct tls_stream *stream = context;
	size_t size = MIN(room, stream->sealed_in_size - stream->sealed_in_at);

	if (!size) {
		gnutls_transport_set_errno(stream->session, EAGAIN);
		return -1;
	}
	memcpy(bytes, stream->sealed_in + stream->sealed_in_at, size);
	stream->sealed_in_at += size;
	return (ssize_t)size;
}

static bool has_input(const struct tls_stream *stream)
{
	return stream->sealed_in_at < stream->sealed_in_size;
}

/* A wrong key is a bad binder in the first message, which the server answers with an alert. */
static bool is_other_key(const struct tls_stream *stream, int error)
{
	if (!stream->is_dialled)
		return stream->claims_our_key;
	return error == GNUTLS_E_FATAL_ALERT_RECEIVED &&
	       (gnutls_alert_get(stream->session) == GNUTLS_A_ILLEGAL_PARAMETER ||
		gnutls_alert_get(stream->session) == GNUTLS_A_DECRYPT_ERROR);
}

static void new_session(struct tls_stream *stream)
{
	g_clear_pointer(&stream->session, gnutls_deinit);
	must(gnutls_init(&stream->session, (stream->is_dialled ? GNUTLS_CLIENT : GNUTLS_SERVER) |
						   GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS));
	must(gnutls_priority_set(stream->session, stream->keys->priorities));
	must(gnutls_credentials_set(stream->session, GNUTLS_CRD_PSK,
				    stream->is_dialled ? (void *)stream->client
						       : (void *)stream->keys->server));
	gnutls_handshake_set_timeout(stream->session, 0); /* the owner keeps the deadline */
	gnutls_transport_set_ptr(stream->session, stream);
	gnutls_transport_set_push_function(stream->session, push);
	gnutls_transport_set_pull_function(stream->session, pull);
}

/* A dial does not say which key it has, so its ClientHello is read again with each of ours. */
static bool try_next_key(struct tls_stream *stream)
{
	const GByteArray *hello = stream->client_hello;

	if (!stream->claims_our_key || !hello ||
	    ++stream->keys_tried >= stream->keys->accepted->count)
		return false;
	memcpy(stream->sealed_in, hello->data, hello->len);
	stream->sealed_in_at = 0;
	stream->sealed_in_size = hello->len;
	new_session(stream);
	return true;
}

static void shake_hands(struct tls_stream *stream)
{
	int result;

	do
		result = gnutls_handshake(stream->session);
	while (result < 0 &&
	       (gnutls_error_is_fatal(result) ? try_next_key(stream) : has_input(stream)));
	if (!result) {
		stream->is_secured = true;
		stream->events->secured(stream->context);
	} else if (gnutls_error_is_fatal(result)) {
		enum stream_end how =
			is_other_key(stream, result) ? STREAM_OTHER_KEY : STREAM_GARBLED;

		gnutls_alert_send_appropriate(stream->session, result);
		stream->events->ended(stream->context, how, gnutls_strerror(result));
	}
}

static void hand_over_frames(struct tls_stream *stream)
{
	GByteArray *plain = stream->plain_in;
	size_t at = 0;

	while (!is_closed(stream) && plain->len - at >= LENGTH_SIZE) {
		uint32_t length;

		memcpy(&length, plain->data + at, sizeof length);
		length = GUINT32_FROM_BE(length);

		uint32_t size = length & ~CONTROL_BIT;

		if (size > PEER_FRAME_MAX) {
			stream->events->ended(stream->context, STREAM_GARBLED,
					      "A frame is too long.");
			return;
		}
		if (plain->len - at - LENGTH_SIZE < size)
			break;
		(length & CONTROL_BIT ? stream->events->control_frame : stream->events->frame)(
			stream->context, plain->data + at + LENGTH_SIZE, size);
		at += LENGTH_SIZE + size;
	}
	if (at)
		g_byte_array_remove_range(plain, 0, at);
}

static void read_records(struct tls_stream *stream)
{
	uint8_t record[RECORD_SIZE];

	while (!is_closed(stream)) {
		ssize_t size = gnutls_record_recv(stream->session, record, sizeof record);

		if (size > 0) {
			g_byte_array_append(stream->plain_in, record, size);
			hand_over_frames(stream);
		} else if (!size) {
			stream->events->ended(stream->context, STREAM_CLOSED, "end of file");
		} else if (gnutls_error_is_fatal((int)size)) {
			stream->events->ended(stream->context, STREAM_GARBLED,
					      gnutls_strerror((int)size));
		} else if (!has_input(stream)) {
			return;
		}
	}
}

static void advance(struct tls_stream *stream)
{
	if (!stream->is_secured)
		shake_hands(stream);
	if (stream->is_secured)
		read_records(stream);
	if (!is_closed(stream))
		tls_stream_flush(stream);
}

static void lend_buffer(uv_handle_t *tcp, G_GNUC_UNUSED size_t wanted, uv_buf_t *buffer)
{
	struct tls_stream *stream = tcp->data;

	*buffer = uv_buf_init(stream->sealed_in, sizeof stream->sealed_in);
}

static void on_read(uv_stream_t *tcp, ssize_t size, G_GNUC_UNUSED const uv_buf_t *buffer)
{
	struct tls_stream *stream = tcp->data;

	if (size < 0) {
		stream->events->ended(stream->context, STREAM_CLOSED, uv_strerror((int)size));
		return;
	}
	stream->sealed_in_at = 0;
	stream->sealed_in_size = size;
	if (stream->client_hello && stream->client_hello->len + size > READ_SIZE)
		g_clear_pointer(&stream->client_hello, g_byte_array_unref);
	if (stream->client_hello)
		g_byte_array_append(stream->client_hello, (const uint8_t *)stream->sealed_in, size);
	advance(stream);
}

/* Beginning and end */

static int begin_session(struct tls_stream *stream)
{
	struct sockaddr_storage remote;
	int size = sizeof remote;

	new_session(stream);
	if (!uv_tcp_getpeername(&stream->tcp, (struct sockaddr *)&remote, &size))
		getnameinfo((struct sockaddr *)&remote, size, stream->remote, sizeof stream->remote,
			    NULL, 0, NI_NUMERICHOST);
	uv_tcp_nodelay(&stream->tcp, true);
	return uv_read_start((uv_stream_t *)&stream->tcp, lend_buffer, on_read);
}

static void on_connected(uv_connect_t *connecting, int status)
{
	struct tls_stream *stream = connecting->handle->data;

	if (is_closed(stream))
		return;
	if (!status)
		status = begin_session(stream);
	if (status)
		stream->events->ended(stream->context, STREAM_CLOSED, uv_strerror(status));
	else
		advance(stream);
}

struct tls_stream *tls_stream_new(uv_loop_t *loop, const struct tls_keys *keys,
				  const struct stream_events *events, void *context)
{
	struct tls_stream *stream = g_new0(struct tls_stream, 1);

	uv_tcp_init(loop, &stream->tcp);
	stream->tcp.data = stream;
	stream->keys = keys;
	stream->events = events;
	stream->context = context;
	stream->plain_in = g_byte_array_new();
	stream->plain_out = g_byte_array_new();
	stream->sealed_out = g_byte_array_new();
	return stream;
}

int tls_stream_dial(struct tls_stream *stream, const struct sockaddr *address,
		    const struct pair_key *key)
{
	const gnutls_datum_t secret = { stream->key.bytes, sizeof stream->key.bytes };

	stream->is_dialled = true;
	stream->key = *key;
	must(gnutls_psk_allocate_client_credentials(&stream->client));
	must(gnutls_psk_set_client_credentials(stream->client, KEY_IDENTITY, &secret,
					       GNUTLS_PSK_KEY_RAW));
	return uv_tcp_connect(&stream->connecting, &stream->tcp, address, on_connected);
}

int tls_stream_accept(struct tls_stream *stream, uv_stream_t *listener)
{
	int status = uv_accept(listener, (uv_stream_t *)&stream->tcp);

	stream->client_hello = g_byte_array_new();
	return status ? status : begin_session(stream);
}

static void on_closed(uv_handle_t *tcp)
{
	struct tls_stream *stream = tcp->data;

	g_clear_pointer(&stream->session, gnutls_deinit);
	g_clear_pointer(&stream->client, gnutls_psk_free_client_credentials);
	g_clear_pointer(&stream->client_hello, g_byte_array_unref);
	explicit_bzero(&stream->key, sizeof stream->key);
	g_byte_array_unref(stream->plain_in);
	g_byte_array_unref(stream->plain_out);
	g_byte_array_unref(stream->sealed_out);
	g_free(stream);
}

void tls_stream_close(struct tls_stream *stream)
{
	tls_stream_flush(stream);
	uv_close((uv_handle_t *)&stream->tcp, on_closed);
}

const struct pair_key *tls_stream_key(const struct tls_stream *stream)
{
	return &stream->key;
}

/* A keyed hash of a value that only this session's two ends know (RFC 8446, section 7.5). */
struct key_proof tls_stream_proof(const struct tls_stream *stream, const struct pair_key *key,
				  bool is_ours)
{
	const char *prover = is_ours == stream->is_dialled ? "client" : "server";
	struct key_proof proof;
	char binding[sizeof proof];

	must(gnutls_prf_rfc5705(stream->session, strlen(PROOF_LABEL), PROOF_LABEL, strlen(prover),
				prover, sizeof binding, binding));
	must(gnutls_hmac_fast(GNUTLS_MAC_SHA256, key->bytes, sizeof key->bytes, binding,
			      sizeof binding, proof.bytes));
	return proof;
}

const char *tls_stream_remote(const struct tls_stream *stream)
{
	return stream->remote;
}
