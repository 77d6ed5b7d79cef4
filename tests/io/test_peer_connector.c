#include "replication/io/peer_connector.h"
#include "replication/io/tls_stream.h"
#include "tests/io/world.h"

#include <errno.h>
#include <unistd.h>

struct end {
	struct peer_connector *connector;
	struct peer_link link;
	bool is_stopped;
	unsigned opened, closed, frames;
	GByteArray *heard;
};

static struct world *world;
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

static char *try_start(struct end *end, unsigned own_port, unsigned peer_port, uint8_t secret)
{
	g_autofree char *own = g_strdup_printf("127.0.0.1:%u", ntohs(addresses[own_port].sin_port));
	g_autofree char *peer =
		g_strdup_printf("127.0.0.1:%u", ntohs(addresses[peer_port].sin_port));
	const struct pair_key key = { { secret } };
	const struct peer_setup setup = {
		own, peer, &key, { end, on_opened, on_closed, on_frame }
	};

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
	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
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
	AWAIT(world, world_count(world, "peer_connections_refused") >= 8);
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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
