/* Frames over one TCP connection, under TLS 1.3 with the pair's key. A length precedes each. */
#pragma once

#include "replication/io/pair_key.h"

#include <uv.h>

/* A peer that leaves this much unread has stopped reading. */
#define STREAM_BACKLOG_MAX (64U << 20)

enum stream_end {
	STREAM_CLOSED,	  /* by the other end, or by the network */
	STREAM_OTHER_KEY, /* a twin, but not of this pair */
	STREAM_GARBLED,
};

/* Called from the loop only, never from within a function of this file. */
struct stream_events {
	void (*secured)(void *context);
	void (*frame)(void *context, const uint8_t *frame, size_t size);
	void (*control_frame)(void *context, const uint8_t *frame, size_t size);
	/* The owner must close the stream. */
	void (*ended)(void *context, enum stream_end how, const char *detail);
};

/* Shows that one end of one stream holds a key. It is of no use on any other stream. */
struct key_proof {
	uint8_t bytes[32];
};

/* A dial may come with any of these keys, which are borrowed and may change. */
struct tls_keys *tls_keys_new(const struct pair_keys *accepted);
void tls_keys_free(struct tls_keys *keys);

/* Follow it with _dial or _accept. The keys are borrowed until the stream is closed. */
struct tls_stream *tls_stream_new(uv_loop_t *loop, const struct tls_keys *keys,
				  const struct stream_events *events, void *context);
/* Each returns 0 or a libuv error. */
MUST_CHECK int tls_stream_dial(struct tls_stream *stream, const struct sockaddr *address,
			       const struct pair_key *key);
MUST_CHECK int tls_stream_accept(struct tls_stream *stream, uv_stream_t *listener);
/* Sends what the socket takes at once. No event follows, and the loop frees the stream. */
void tls_stream_close(struct tls_stream *stream);

/* Queues a frame. Returns false, having queued nothing, past STREAM_BACKLOG_MAX. */
bool tls_stream_send(struct tls_stream *stream, const uint8_t *frame, size_t size);
/* The same, for a frame that is told apart from the others. An earlier release hangs up on it. */
bool tls_stream_send_control(struct tls_stream *stream, const void *frame, size_t size);
/* Writes all that is queued with one system call. */
void tls_stream_flush(struct tls_stream *stream);

/* Of a secured stream: the key of its handshake, and the proof of any key by either end. */
const struct pair_key *tls_stream_key(const struct tls_stream *stream);
struct key_proof tls_stream_proof(const struct tls_stream *stream, const struct pair_key *key,
				  bool is_ours);

/* The other end's IP address, for the log. Empty until it is connected. */
const char *tls_stream_remote(const struct tls_stream *stream);
