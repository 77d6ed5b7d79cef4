#include "replication/io/peer_connector.h"
#include "replication/io/tls_stream.h"
#include "sm/base/alarm.h"
#include "tests/io/world.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

struct end {
	struct peer_connector *connector;
	struct peer_link link;
	bool is_stopped;
	unsigned opened, closed, frames;
	GByteArray *heard;
};

static struct world *world;
static GPtrArray *replaced; /* the connectors of ends that have restarted */
static struct end ends[3], *const a = &ends[0], *const b = &ends[1], *const c = &ends[2];
/* Bound but not listening, so that nothing else takes the ports. */
static int port_holders[4];
static struct sockaddr_in addresses[G_N_ELEMENTS(port_holders)];

static void on_opened(void *context)
{
	((struct end *)context)->opened++;
}

static void on_closed(void *context)
{
	((struct end *)context)->closed++;
}

static void on_frame(void *context, const uint8_t *frame, size_t size)
{
	struct end *end = context;

	end->frames++;
	g_byte_array_append(end->heard, frame, size);
}

static char *state_dir_of(const struct end *end)
{
	return g_strdup_printf("%s/%td", world->folder, end - ends);
}

static char *keyring_of(const struct end *end)
{
	return g_strdup_printf("%s/%td/" KEYRING_FILE, world->folder, end - ends);
}

static char *try_start(struct end *end, unsigned own_port, unsigned peer_port, uint8_t secret)
{
	g_autofree char *own = g_strdup_printf("127.0.0.1:%u", ntohs(addresses[own_port].sin_port));
	g_autofree char *peer =
		g_strdup_printf("127.0.0.1:%u", ntohs(addresses[peer_port].sin_port));
	const struct pair_key key = { { secret } };
	g_autofree char *state_dir = state_dir_of(end);
	const struct peer_setup setup = {
		own, peer, &key, { end, on_opened, on_closed, on_frame }, state_dir
	};

	g_mkdir(state_dir, 0700);
	end->connector = peer_connector_new(world->uv, world->runtime, &setup);
	end->link = peer_connector_link(end->connector);
	end->heard = g_byte_array_new();
	return peer_connector_start(end->connector);
}

static void start(struct end *end, unsigned own_port, unsigned peer_port, uint8_t secret)
{
	assert_null(try_start(end, own_port, peer_port, secret));
}

static void stop(struct end *end)
{
	if (end->connector && !end->is_stopped)
		peer_connector_close(end->connector);
	end->is_stopped = true;
}

static void start_pair(void)
{
	start(a, 0, 1, 1);
	start(b, 1, 0, 1);
	AWAIT(world, a->opened && b->opened);
}

static void say(struct end *end, const void *frame, size_t size)
{
	end->link.send(end->link.context, frame, size);
}

static void converse(struct end *one, struct end *other)
{
	unsigned one_had = one->frames, other_had = other->frames;

	say(one, "ping", 4);
	say(other, "pong", 4);
	AWAIT(world, one->frames > one_had && other->frames > other_had);
}

static int connect_stranger(void)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_false(connect(fd, (struct sockaddr *)&addresses[0], sizeof addresses[0]));
	world_step(world, event_loop_now_us(), "");
	return fd;
}

static bool is_hung_up(int fd)
{
	char bytes[64];
	ssize_t size = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);

	return !size || (size < 0 && errno != EAGAIN);
}

static int set_up(G_GNUC_UNUSED void **fixture)
{
	world = world_new();
	replaced = g_ptr_array_new_with_free_func((GDestroyNotify)peer_connector_free);
	memset(ends, 0, sizeof ends);
	for (size_t i = 0; i < G_N_ELEMENTS(port_holders); i++) {
		socklen_t size = sizeof addresses[i];

		port_holders[i] = socket(AF_INET, SOCK_STREAM, 0);
		uv_ip4_addr("127.0.0.1", 0, &addresses[i]);
		if (setsockopt(port_holders[i], SOL_SOCKET, SO_REUSEADDR, &(int){ 1 },
			       sizeof(int)) ||
		    bind(port_holders[i], (struct sockaddr *)&addresses[i], size) ||
		    getsockname(port_holders[i], (struct sockaddr *)&addresses[i], &size))
			return -1;
	}
	return 0;
}

static int tear_down(G_GNUC_UNUSED void **fixture)
{
	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
		stop(&ends[i]);
	world_run_out(world);
	g_ptr_array_unref(replaced);
	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		g_autofree char *keyring = keyring_of(&ends[i]);

		g_remove(keyring);
		g_clear_pointer(&ends[i].connector, peer_connector_free);
		g_clear_pointer(&ends[i].heard, g_byte_array_unref);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(port_holders); i++)
		close(port_holders[i]);
	world_free(world);
	return 0;
}

TEST(dials_that_cross_settle_on_one_stream)
{
	start_pair();
	for (unsigned round = 1; round <= 6; round++) {
		struct end *dropper = round % 2 ? a : b;

		for (unsigned i = 0; i < 10; i++)
			converse(a, b);
		assert_int_equal(a->opened, round);
		assert_int_equal(b->opened, round);
		dropper->link.drop(dropper->link.context);
		AWAIT(world, a->opened > round && b->opened > round);
	}
	/* Only the end that did not drop it hears that a stream closed. */
	assert_int_equal(a->closed, 3);
	assert_int_equal(b->closed, 3);
}

TEST(frames_of_any_size_arrive_whole_and_in_order)
{
	static const size_t sizes[] = { 1, 0, 16380, 16385, PEER_FRAME_MAX, 7 };
	g_autoptr(GByteArray) sent = g_byte_array_new();

	start_pair();
	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		size_t at = sent->len;

		g_byte_array_set_size(sent, at + sizes[i]);
		for (size_t byte = at; byte < sent->len; byte++)
			sent->data[byte] = mix64(byte);
		say(a, sent->data + at, sizes[i]);
	}
	AWAIT(world, b->frames == G_N_ELEMENTS(sizes));
	assert_int_equal(b->heard->len, sent->len);
	assert_memory_equal(b->heard->data, sent->data, sent->len);
}

TEST(last_words_arrive_before_the_close)
{
	start_pair();
	say(a, "goodbye", 7);
	stop(a);
	say(b, "heartbeat", 9);
	AWAIT(world, b->closed);
	assert_int_equal(b->frames, 1);
}

TEST(a_frame_past_the_limit_closes_the_link)
{
	g_autofree void *frame = g_malloc0(PEER_FRAME_MAX + 1);

	start_pair();
	say(a, frame, PEER_FRAME_MAX + 1);
	AWAIT(world, b->closed);
	assert_int_equal(b->frames, 0);
	assert_contains(world->log->str, "too long");
}

TEST(output_is_bounded)
{
	g_autofree void *frame = g_malloc0(PEER_FRAME_MAX);

	start_pair();
	for (unsigned i = 0; i <= STREAM_BACKLOG_MAX / PEER_FRAME_MAX; i++)
		say(a, frame, PEER_FRAME_MAX);
	assert_int_equal(a->closed, 0);
	AWAIT(world, a->closed);
	assert_int_equal(world_count(world, "peer_not_reading"), 1);
}

TEST(a_restarted_peer_replaces_a_stream_that_never_closed)
{
	start(a, 0, 3, 1);
	start(b, 1, 0, 1);
	AWAIT(world, a->opened && b->opened);
	start(c, 2, 0, 1);
	AWAIT(world, a->opened == 2);
	stop(b);
	AWAIT(world, c->opened);
	converse(a, c);
	assert_int_equal(a->closed, 0);
}

TEST(another_key_is_refused_and_logged_once_by_each)
{
	start(a, 0, 3, 1);
	start(b, 1, 0, 2);
	AWAIT(world, world_count(world, "peer_connections_refused") >= 40);
	assert_int_equal(a->opened + b->opened, 0);
	assert_int_equal(world_count(world, "peer_key_differs"), 2);
	assert_int_equal(world_count(world, "peer_garbled"), 0);
	/* Meanwhile the first has dialled a dead address just as often. */
	assert_int_equal(world_count(world, "peer_unreachable"), 1);
}

TEST(a_twin_does_not_pair_with_itself)
{
	start(a, 0, 0, 1);
	AWAIT(world, world_count(world, "peer_connections_refused") >= 4);
	assert_int_equal(a->opened, 0);
	assert_int_equal(world_count(world, "peer_is_ourselves"), 1);
}

TEST(strangers_never_disturb_the_stream)
{
	static const char request[] = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
	int strangers[PEER_CANDIDATES_MAX + 16];

	start_pair();
	for (size_t i = 0; i < G_N_ELEMENTS(strangers); i++) {
		strangers[i] = connect_stranger();
		if (i % 8 == 7)
			assert_int_equal(send(strangers[i], request, sizeof request, 0),
					 sizeof request);
		converse(a, b);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(strangers); i++) {
		AWAIT(world, is_hung_up(strangers[i]));
		close(strangers[i]);
	}
	converse(a, b);
	assert_int_equal(a->opened + b->opened, 2);
	assert_int_equal(a->closed + b->closed, 0);
	assert_true(world_count(world, "peer_garbled"));
}

TEST(an_address_in_use_is_an_error)
{
	start(a, 0, 1, 1);

	g_autofree char *error = try_start(b, 0, 1, 1);

	assert_contains(error, "address already in use");
}

/* Replacing the key */

static void set_key(struct end *end, uint8_t secret)
{
	peer_connector_set_key(end->connector, &(struct pair_key){ { secret } });
}

static bool is_at(const struct end *end, const char *stage)
{
	return g_str_equal(peer_connector_key_stage(end->connector)->name, stage);
}

/* The secrets, oldest first, as digits. */
static bool has_saved(const struct end *end, const char *secrets)
{
	g_autofree char *path = keyring_of(end), *bytes = NULL;
	size_t size;

	if (!g_file_get_contents(path, &bytes, &size, NULL) ||
	    size != strlen(secrets) * sizeof(struct pair_key))
		return false;
	for (size_t i = 0; secrets[i]; i++)
		if (bytes[i * sizeof(struct pair_key)] != secrets[i] - '0')
			return false;
	return true;
}

static void restart(struct end *end, unsigned peer_port, uint8_t secret)
{
	stop(end);
	g_ptr_array_add(replaced, end->connector);
	g_byte_array_unref(end->heard);
	*end = (struct end){ 0 };
	start(end, end - ends, peer_port, secret);
}

static bool is_raised(const char *alarm)
{
	return alarm_text(world->runtime, alarm_named(alarm));
}

static void await_agreement(const char *secret)
{
	AWAIT(world, is_at(a, "same") && is_at(b, "same"));
	AWAIT(world, has_saved(a, secret) && has_saved(b, secret));
	converse(a, b);
}

static void assert_refused(uint8_t secret)
{
	uint64_t refused = world_count(world, "peer_connections_refused");

	start(c, 2, 0, secret);
	AWAIT(world, world_count(world, "peer_connections_refused") >= refused + 4);
	assert_int_equal(c->opened, 0);
}

TEST(a_new_key_comes_into_force_on_the_same_stream)
{
	g_autofree char *path = keyring_of(a);
	GStatBuf file;

	start_pair();
	set_key(a, 2);
	AWAIT(world, is_at(a, "new_here") && is_at(b, "new_there"));
	AWAIT(world, is_raised("pair_key_half_replaced") && has_saved(a, "12"));
	assert_false(g_stat(path, &file));
	assert_int_equal(file.st_mode & 0777, 0600);
	set_key(b, 2);
	await_agreement("2");
	assert_false(is_raised("pair_key_half_replaced"));
	assert_refused(1);
	assert_int_equal(a->opened + b->opened, 2);
	assert_int_equal(a->frames + b->frames, 2);
}

/* Only b can dial, so each end must find the common key in its own part. */
TEST(ends_with_different_keys_meet_again)
{
	start(a, 0, 3, 1);
	start(b, 1, 0, 1);
	await_agreement("1");
	restart(a, 3, 2);
	AWAIT(world, is_at(a, "new_here") && is_at(b, "new_there") && has_saved(a, "12"));
	restart(a, 3, 3);
	AWAIT(world, is_at(a, "new_here") && has_saved(a, "123"));
	restart(b, 0, 4);
	AWAIT(world, is_at(a, "different") && is_at(b, "different"));
	b->link.drop(b->link.context);
	assert_true(is_at(b, "new_unheard"));
	set_key(b, 3);
	await_agreement("3");
	assert_refused(2);
}

TEST(an_end_that_missed_the_agreement_is_not_locked_out)
{
	for (unsigned dialler = 0; dialler < 2; dialler++) {
		uint8_t secret = 3 * dialler + 1;
		g_autofree char *path = keyring_of(a), *agreed = g_strdup_printf("%u", secret + 2);
		const struct pair_key saved[] = { { { secret } }, { { secret + 1 } } };

		if (!dialler)
			start_pair();
		set_key(a, secret + 1);
		set_key(b, secret + 1);
		await_agreement((char[]){ (char)('1' + secret), 0 });
		assert_true(g_file_set_contents(path, (const char *)saved, sizeof saved, NULL));
		restart(b, dialler ? 0 : 3, secret + 1);
		restart(a, dialler ? 3 : 1, secret + 2);
		AWAIT(world, is_at(a, "new_here") && is_at(b, "new_there"));
		set_key(b, secret + 2);
		await_agreement(agreed);
	}
	assert_int_equal(world_count(world, "peer_key_differs"), 0);
}

TEST(the_agreed_key_outlasts_any_number_of_new_ones)
{
	start_pair();
	for (unsigned secret = 2; secret < 2 + 2 * PAIR_KEYS_MAX; secret++)
		set_key(a, secret);
	a->link.drop(a->link.context);
	AWAIT(world, is_at(a, "new_here"));
	set_key(a, 1);
	await_agreement("1");
}

TEST(ends_that_swap_keys_keep_one_in_common)
{
	start_pair();
	set_key(a, 2);
	AWAIT(world, is_at(b, "new_there"));
	converse(a, b);
	set_key(a, 1);
	set_key(b, 2);
	converse(a, b);
	assert_false(is_at(a, "same") || is_at(b, "same"));
	a->link.drop(a->link.context);
	AWAIT(world, a->opened > 1 && b->opened > 1);
	converse(a, b);
}

TEST(a_damaged_keyring_is_replaced)
{
	g_autofree char *path = keyring_of(a);

	start_pair();
	await_agreement("1");
	assert_true(g_file_set_contents(path, "torn", -1, NULL));
	restart(a, 1, 1);
	await_agreement("1");
	assert_int_equal(world_count(world, "pair_keys_unreadable"), 1);
}

TEST(a_keyring_that_cannot_be_written_is_tried_again)
{
	g_autofree char *path = keyring_of(a), *state_dir = state_dir_of(a);

	start_pair();
	await_agreement("1");
	assert_false(g_remove(path) || g_rmdir(state_dir));
	set_key(a, 2);
	AWAIT(world, is_raised("pair_keys_unsaved"));
	assert_false(g_mkdir(state_dir, 0700));
	AWAIT(world, has_saved(a, "12") && !is_raised("pair_keys_unsaved"));
}

/* An end of the test's own making. Its greeting is that of a release with one key. */
static struct bare_end {
	struct pair_keys key;
	struct tls_keys *keys;
	struct tls_stream *stream;
	unsigned frames;
	bool has_ended;
} bare;

static void ignore(G_GNUC_UNUSED void *context)
{
}

static void count_frame(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const uint8_t *frame,
			G_GNUC_UNUSED size_t size)
{
	bare.frames++;
}

static void note_end(G_GNUC_UNUSED void *context, G_GNUC_UNUSED enum stream_end how,
		     G_GNUC_UNUSED const char *detail)
{
	bare.has_ended = true;
}

static void dial_bare(uint8_t secret)
{
	static const struct stream_events events = { ignore, count_frame, NULL, note_end };

	bare = (struct bare_end){ .key = { 1, { { { secret } } } } };
	bare.keys = tls_keys_new(&bare.key);
	bare.stream = tls_stream_new(world->uv, bare.keys, &events, NULL);
	assert_false(tls_stream_dial(bare.stream, (struct sockaddr *)&addresses[0], bare.key.at));
	AWAIT(world, bare.frames);
}

static void greet_bare(void)
{
	tls_stream_send(bare.stream, (uint8_t[16]){ [7] = bare.key.at->bytes[0] }, 16);
	tls_stream_flush(bare.stream);
}

static void close_bare(void)
{
	tls_stream_close(bare.stream);
	world_step(world, event_loop_now_us(), "");
	tls_keys_free(bare.keys);
}

TEST(a_release_with_one_key_proves_it_by_the_handshake)
{
	start(a, 0, 3, 1);
	set_key(a, 2);
	for (uint8_t secret = 1; secret <= 2; secret++) {
		dial_bare(secret);
		greet_bare();
		AWAIT(world, bare.frames == 2);
		assert_true(is_at(a, secret == 1 ? "new_here" : "same"));
		close_bare();
	}
	assert_refused(1);
}

TEST(a_handshake_does_not_outlive_its_key)
{
	start_pair();
	dial_bare(1);
	set_key(a, 2);
	set_key(b, 2);
	await_agreement("2");
	greet_bare();
	AWAIT(world, bare.has_ended);
	close_bare();
	assert_int_equal(a->opened, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IO_TEST(dials_that_cross_settle_on_one_stream),
		IO_TEST(frames_of_any_size_arrive_whole_and_in_order),
		IO_TEST(last_words_arrive_before_the_close),
		IO_TEST(a_frame_past_the_limit_closes_the_link),
		IO_TEST(output_is_bounded),
		IO_TEST(a_restarted_peer_replaces_a_stream_that_never_closed),
		IO_TEST(another_key_is_refused_and_logged_once_by_each),
		IO_TEST(a_twin_does_not_pair_with_itself),
		IO_TEST(strangers_never_disturb_the_stream),
		IO_TEST(an_address_in_use_is_an_error),
		IO_TEST(a_new_key_comes_into_force_on_the_same_stream),
		IO_TEST(ends_with_different_keys_meet_again),
		IO_TEST(an_end_that_missed_the_agreement_is_not_locked_out),
		IO_TEST(the_agreed_key_outlasts_any_number_of_new_ones),
		IO_TEST(ends_that_swap_keys_keep_one_in_common),
		IO_TEST(a_damaged_keyring_is_replaced),
		IO_TEST(a_keyring_that_cannot_be_written_is_tried_again),
		IO_TEST(a_release_with_one_key_proves_it_by_the_handshake),
		IO_TEST(a_handshake_does_not_outlive_its_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
