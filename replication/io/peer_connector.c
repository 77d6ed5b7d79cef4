/*
 * Two dials can cross, so one end decides. Each end's first frame is a greeting that names its
 * process. The process with the higher number picks a stream and says so with an empty frame; the
 * other follows. All later frames are the core's.
 *
 * A stream may be secured with any key that both ends accept. In control frames each end then
 * proves which key is its newest, so a new key comes into force without a new stream.
 */
#include "replication/io/peer_connector.h"

#include "replication/io/address.h"
#include "replication/io/peer_address.h"
#include "replication/io/tls_stream.h"
#include "sm/base/counter.h"
#include "sm/base/log.h"

#include <string.h>

enum {
	TICK_MS = 100,
	DIAL_MS = 1000, /* by then TCP would be backing off, and a new dial is quicker */
	ACCEPTS_PER_TICK = 32,
	LISTEN_BACKLOG = 64,
	WRONG_KEYS_MAX = 2 * PAIR_KEYS_MAX, /* by then both ends have tried all that they have */
};

LOG_EVENT(peer_unreachable, LEVEL_INFO, 2);
LOG_EVENT(peer_key_differs, LEVEL_ERROR, 2);
LOG_EVENT(peer_is_ourselves, LEVEL_ERROR, 2);
LOG_EVENT(peer_garbled, LEVEL_WARNING, 1);
LOG_EVENT(peer_not_reading, LEVEL_WARNING, 6);
COUNTER(peer_connections_refused, "Connections that failed the handshake, or took too long.");

/* Big-endian on the wire. A later release may append to it. */
struct greeting {
	uint64_t process;
	uint64_t streams_lost; /* tells a dial that crossed ours from one made after giving up */
};

/* Appended to the greeting by a release that takes control frames. */
static const uint8_t takes_control = 1;

/* The control frame. A later release may append to it. */
struct key_claim {
	struct key_proof newest;
	/* The last `newest` received. Without it, ends that swap keys could each retire the
	 * other's. */
	struct key_proof echo;
};

struct connection {
	struct peer_connector *connector;
	struct tls_stream *stream;
	uint64_t deadline_ms;
	bool is_greeted, is_flooded, takes_control, has_claimed;
	struct greeting greeting;
	struct key_claim claim;
};

struct peer_connector {
	struct runtime *runtime;
	struct peer_events events;
	struct keyring *keyring;
	struct tls_keys *keys;
	unsigned wrong_keys, refused_dials; /* since the last stream opened */
	struct greeting self;

	struct connection *live;
	struct connection *dial; /* one of the candidates */
	GQueue candidates;	 /* oldest first */

	char *listen_address;
	struct peer_address *peer;
	uv_tcp_t listener;
	unsigned accepts_left;
	bool accept_is_pending;

	uv_timer_t ticker;
	uv_prepare_t flusher;
	/* Each of these lasts, so it is logged once and not at every dial. */
	bool logged_unreachable, logged_other_key, logged_ourselves;
};

static bool first_time(bool *said)
{
	return !*said && (*said = true);
}

static bool is_proof_of(const struct connection *connection, const struct key_proof *proof,
			const struct pair_key *key, bool is_ours)
{
	struct key_proof expected = tls_stream_proof(connection->stream, key, is_ours);

	return !memcmp(proof, &expected, sizeof expected);
}

static enum peer_key find_peer_key(const struct connection *live, const struct pair_keys *keys)
{
	const struct pair_key *newest = &keys->at[keys->count - 1];

	if (!live || (live->takes_control && !live->has_claimed))
		return PEER_KEY_UNHEARD;
	/* An earlier release has one key, and the handshake has proved it. */
	if (!live->takes_control)
		return pair_keys_find(keys, tls_stream_key(live->stream)) == (int)keys->count - 1
			       ? PEER_KEY_AGREED
			       : PEER_KEY_EARLIER;
	if (is_proof_of(live, &live->claim.newest, newest, false))
		return is_proof_of(live, &live->claim.echo, newest, true) ? PEER_KEY_AGREED
									  : PEER_KEY_NEWEST;
	for (const struct pair_key *key = keys->at; key < newest; key++)
		if (is_proof_of(live, &live->claim.newest, key, false))
			return PEER_KEY_EARLIER;
	return PEER_KEY_UNKNOWN;
}

static void compare_keys(struct peer_connector *connector)
{
	keyring_set_peer_key(connector->keyring,
			     find_peer_key(connector->live, keyring_keys(connector->keyring)));
}

static void claim_key(struct connection *live)
{
	const struct pair_keys *keys = keyring_keys(live->connector->keyring);
	struct key_claim claim = { tls_stream_proof(live->stream, &keys->at[keys->count - 1], true),
				   live->claim.newest };

	if (live->takes_control && !live->is_flooded)
		live->is_flooded = !tls_stream_send_control(live->stream, &claim, sizeof claim);
}

static void on_control_frame(void *context, const uint8_t *frame, size_t size)
{
	struct connection *connection = context;
	struct key_proof before = connection->claim.newest;

	if (connection != connection->connector->live || size < sizeof connection->claim)
		return;
	memcpy(&connection->claim, frame, sizeof connection->claim);
	connection->has_claimed = true;
	if (memcmp(&before, &connection->claim.newest, sizeof before) != 0)
		claim_key(connection);
	compare_keys(connection->connector);
}

bool peer_connector_set_key(struct peer_connector *connector, const struct pair_key *key)
{
	bool is_new = keyring_set_newest(connector->keyring, key);

	if (connector->live)
		claim_key(connector->live);
	compare_keys(connector);
	return is_new;
}

const struct key_stage *peer_connector_key_stage(const struct peer_connector *connector)
{
	return keyring_stage(connector->keyring);
}

static void remove_candidate(struct connection *connection)
{
	struct peer_connector *connector = connection->connector;

	g_queue_remove(&connector->candidates, connection);
	if (connector->dial == connection)
		connector->dial = NULL;
}

static void hang_up(struct connection *connection)
{
	struct peer_connector *connector = connection->connector;

	if (connector->live == connection) {
		connector->live = NULL;
		connector->self.streams_lost++;
		compare_keys(connector);
	}
	remove_candidate(connection);
	tls_stream_close(connection->stream);
	g_free(connection);
}

static void lose_live(struct peer_connector *connector)
{
	hang_up(connector->live);
	connector->events.closed(connector->events.context);
}

static void adopt(struct connection *connection)
{
	struct peer_connector *connector = connection->connector;

	if (connector->live)
		hang_up(connector->live);
	remove_candidate(connection);
	connector->live = connection;
	connector->logged_unreachable = true; /* from here on the core reports a lost peer */
	connector->logged_other_key = connector->logged_ourselves = false;
	connector->wrong_keys = connector->refused_dials = 0;
	claim_key(connection);
	compare_keys(connector);
	connector->events.opened(connector->events.context);
}

static void dial(struct peer_connector *connector);

static void on_ended(void *context, enum stream_end how, const char *detail)
{
	struct connection *connection = context;
	struct peer_connector *connector = connection->connector;
	bool is_dial = connection == connector->dial;
	const char *remote = is_dial ? peer_address_text(connector->peer)
				     : tls_stream_remote(connection->stream);

	if (how == STREAM_OTHER_KEY && ++connector->wrong_keys >= WRONG_KEYS_MAX &&
	    first_time(&connector->logged_other_key))
		log_emit(connector->runtime, &peer_key_differs,
			 "refused the twin at %s, which holds another key; copy one ha_key_file to "
			 "both heads",
			 remote);
	else if (how == STREAM_GARBLED)
		log_emit(connector->runtime, &peer_garbled,
			 "hung up on %s, which does not speak the twins' protocol: %s", remote,
			 detail);
	else if (how == STREAM_CLOSED && is_dial && !connector->live &&
		 first_time(&connector->logged_unreachable))
		log_emit(connector->runtime, &peer_unreachable,
			 "no twin answers at %s yet (%s); still trying", remote, detail);

	if (connection == connector->live) {
		lose_live(connector);
		return;
	}
	if (how != STREAM_CLOSED)
		counter_add(connector->runtime, &peer_connections_refused, 1);
	hang_up(connection);
	/* Each of our keys has its turn before the next tick. */
	if (is_dial && how == STREAM_OTHER_KEY &&
	    ++connector->refused_dials % keyring_keys(connector->keyring)->count &&
	    !connector->live)
		dial(connector);
}

static void on_secured(void *context)
{
	struct connection *connection = context;
	const struct greeting *self = &connection->connector->self;
	struct greeting wire = { GUINT64_TO_BE(self->process), GUINT64_TO_BE(self->streams_lost) };
	uint8_t frame[sizeof wire + 1] = { [sizeof wire] = takes_control };

	memcpy(frame, &wire, sizeof wire);
	tls_stream_send(connection->stream, frame, sizeof frame);
}

static bool is_redundant(const struct connection *connection)
{
	const struct connection *live = connection->connector->live;

	return live && live->greeting.process == connection->greeting.process &&
	       live->greeting.streams_lost >= connection->greeting.streams_lost;
}

static void read_greeting(struct connection *connection, const uint8_t *frame, size_t size)
{
	struct peer_connector *connector = connection->connector;
	struct greeting *greeting = &connection->greeting;

	memcpy(greeting, frame, sizeof *greeting);
	greeting->process = GUINT64_FROM_BE(greeting->process);
	greeting->streams_lost = GUINT64_FROM_BE(greeting->streams_lost);
	connection->is_greeted = true;
	connection->takes_control = size > sizeof *greeting;

	if (greeting->process == connector->self.process) {
		connector->logged_unreachable = true;
		if (first_time(&connector->logged_ourselves))
			log_emit(connector->runtime, &peer_is_ourselves,
				 "ha_peer %s leads back to this twin; it must name the other head",
				 peer_address_text(connector->peer));
		counter_add(connector->runtime, &peer_connections_refused, 1);
		hang_up(connection);
	} else if (greeting->process > connector->self.process) {
		return;
	} else if (is_redundant(connection)) {
		hang_up(connection);
	} else {
		tls_stream_send(connection->stream, NULL, 0);
		adopt(connection);
	}
}

static void on_frame(void *context, const uint8_t *frame, size_t size)
{
	struct connection *connection = context;
	struct peer_connector *connector = connection->connector;

	if (connection == connector->live)
		connector->events.frame(connector->events.context, frame, size);
	else if (pair_keys_find(keyring_keys(connector->keyring),
				tls_stream_key(connection->stream)) < 0)
		on_ended(connection, STREAM_OTHER_KEY,
			 "Its key has been retired since the handshake.");
	else if (connection->is_greeted)
		adopt(connection);
	else if (size >= sizeof(struct greeting))
		read_greeting(connection, frame, size);
	else
		on_ended(connection, STREAM_GARBLED, "Its greeting is too short.");
}

static void give_up_on(struct connection *connection)
{
	counter_add(connection->connector->runtime, &peer_connections_refused, 1);
	on_ended(connection, STREAM_CLOSED, "timed out");
}

static struct connection *add_candidate(struct peer_connector *connector, uint64_t timeout_ms)
{
	static const struct stream_events events = { on_secured, on_frame, on_control_frame,
						     on_ended };
	uv_loop_t *loop = connector->ticker.loop;
	struct connection *connection = g_new0(struct connection, 1);

	/* The oldest makes room, so idle connections cannot keep the peer out. */
	if (connector->candidates.length == PEER_CANDIDATES_MAX)
		give_up_on(g_queue_peek_head(&connector->candidates));
	connection->connector = connector;
	connection->stream = tls_stream_new(loop, connector->keys, &events, connection);
	connection->deadline_ms = uv_now(loop) + timeout_ms;
	g_queue_push_tail(&connector->candidates, connection);
	return connection;
}

static void on_connection(uv_stream_t *listener, int status)
{
	struct peer_connector *connector = listener->data;

	if (status)
		return;
	/* libuv stops listening until this one is accepted, which paces a flood. */
	connector->accept_is_pending = !connector->accepts_left;
	if (connector->accept_is_pending)
		return;
	connector->accepts_left--;

	struct connection *connection = add_candidate(connector, PEER_HANDSHAKE_MS);

	if (tls_stream_accept(connection->stream, listener))
		hang_up(connection);
}

static void dial(struct peer_connector *connector)
{
	const struct sockaddr *address = peer_address_next(connector->peer);

	if (!address)
		return;
	connector->dial = add_candidate(connector, DIAL_MS);

	/* The oldest first: the other twin has it, unless it has retired it unheard. */
	const struct pair_keys *keys = keyring_keys(connector->keyring);
	int status = tls_stream_dial(connector->dial->stream, address,
				     &keys->at[connector->refused_dials % keys->count]);

	if (status)
		on_ended(connector->dial, STREAM_CLOSED, uv_strerror(status));
}

static void on_tick(uv_timer_t *ticker)
{
	struct peer_connector *connector = ticker->data;

	for (GList *at = connector->candidates.head, *next; at; at = next) {
		next = at->next;
		if (((struct connection *)at->data)->deadline_ms <= uv_now(ticker->loop))
			give_up_on(at->data);
	}
	if (connector->live && connector->live->is_flooded) {
		log_emit(connector->runtime, &peer_not_reading,
			 "hung up on the twin, which has left %u MiB unread",
			 STREAM_BACKLOG_MAX >> 20);
		lose_live(connector);
	}
	connector->accepts_left = ACCEPTS_PER_TICK;
	if (connector->accept_is_pending)
		on_connection((uv_stream_t *)&connector->listener, 0);
	if (!connector->live && !connector->dial)
		dial(connector);
}

/* Before the loop sleeps: all the frames of one step share a record and a system call. */
static void on_flush(uv_prepare_t *flusher)
{
	const struct peer_connector *connector = flusher->data;

	if (connector->live)
		tls_stream_flush(connector->live->stream);
}

static void send_frame(void *context, const uint8_t *frame, size_t size)
{
	struct connection *live = ((struct peer_connector *)context)->live;

	/* Nothing may follow a gap. The next tick tells the core, which cannot be called here. */
	if (live && !live->is_flooded)
		live->is_flooded = !tls_stream_send(live->stream, frame, size);
}

static void drop_stream(void *context)
{
	struct peer_connector *connector = context;

	if (connector->live)
		hang_up(connector->live);
}

struct peer_link peer_connector_link(struct peer_connector *connector)
{
	return (struct peer_link){ connector, send_frame, drop_stream };
}

struct peer_connector *peer_connector_new(uv_loop_t *loop, struct runtime *runtime,
					  const struct peer_setup *setup)
{
	struct peer_connector *connector = g_new0(struct peer_connector, 1);

	connector->runtime = runtime;
	connector->events = setup->events;
	connector->keyring = keyring_new(runtime, setup->state_dir, setup->key);
	connector->keys = tls_keys_new(keyring_keys(connector->keyring));
	connector->self.process = runtime_random64(runtime);
	connector->listen_address = g_strdup(setup->listen);
	connector->peer = peer_address_new(loop, runtime, setup->peer);
	uv_tcp_init(loop, &connector->listener);
	uv_timer_init(loop, &connector->ticker);
	uv_prepare_init(loop, &connector->flusher);
	connector->listener.data = connector->ticker.data = connector->flusher.data = connector;
	return connector;
}

char *peer_connector_start(struct peer_connector *connector)
{
	uv_tcp_t *listener = &connector->listener;
	uv_getaddrinfo_t lookup;
	int status = address_resolve(listener->loop, &lookup, NULL, connector->listen_address);

	if (!status) {
		status = uv_tcp_bind(listener, lookup.addrinfo->ai_addr, 0);
		uv_freeaddrinfo(lookup.addrinfo);
	}
	if (!status)
		status = uv_listen((uv_stream_t *)listener, LISTEN_BACKLOG, on_connection);
	if (status)
		return g_strdup_printf("cannot listen on ha_listen %s: %s",
				       connector->listen_address, uv_strerror(status));
	uv_timer_start(&connector->ticker, on_tick, 1, TICK_MS);
	uv_prepare_start(&connector->flusher, on_flush);
	return NULL;
}

void peer_connector_close(struct peer_connector *connector)
{
	drop_stream(connector);
	while (connector->candidates.length)
		hang_up(g_queue_peek_head(&connector->candidates));
	uv_close((uv_handle_t *)&connector->listener, NULL);
	uv_close((uv_handle_t *)&connector->ticker, NULL);
	uv_close((uv_handle_t *)&connector->flusher, NULL);
}

void peer_connector_free(struct peer_connector *connector)
{
	peer_address_free(connector->peer);
	tls_keys_free(connector->keys);
	keyring_free(connector->keyring);
	g_free(connector->listen_address);
	g_free(connector);
}
