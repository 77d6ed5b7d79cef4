/*
 * An SA on a hand-built subnet: two switches joined by one cable, with half the hosts on each.
 * Host N has LID N, and every link is 4x QDR with an MTU of 4096. Host 1 is the master.
 */
#pragma once

#include "sm/base/counter.h"
#include "sm/sa/request.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/fake_platform.h"

enum {
	HOSTS = 48,
	NEAR = 2,    /* a host on the master's switch */
	FAR = HOSTS, /* and one on the other */
	LEFT_SWITCH = HOSTS + 1,
	RIGHT_SWITCH,
	TRUNK_PORT = HOSTS / 2 + 1,
	SA_KEY = 1,
	SILENCE = 0xffff, /* as a status */
};

#define NODE_GUID(lid) (UINT64_C(0x0002c90300000000) + (uint64_t)(lid)*16)
#define PORT_GUID(lid) (NODE_GUID(lid) + 1)
#define GID(lid) ((struct gid){ GID_LINK_LOCAL_PREFIX, PORT_GUID(lid) })
#define BROADCAST ((struct gid){ UINT64_C(0xff12401bffff0000), 0xffffffff })

struct fixture {
	struct fake_platform *fake;
	struct config *config;
	struct state *state;
	struct commit_barrier barrier;
	GArray *managers;
	struct sa *sa;

	/* What the pair answers. */
	bool fenced, standby_lags;
	enum id_parity parity;

	/* How the next request is sent. Its TID is one past this. */
	uint64_t tid, key;
	uint32_t modifier;
	struct mad_address from;

	/* The last reply. */
	const struct mad_packet *packet;
	struct sa_header header;
	unsigned count;
	union record first;
};

int fixture_set_up(void **fixture);
int fixture_tear_down(void **fixture);

#define SA_TEST(name)                                                                              \
	static void name##_on(struct fixture *net);                                                \
	static void name(void **fixture)                                                           \
	{                                                                                          \
		name##_on(*fixture);                                                               \
	}                                                                                          \
	static void name##_on(struct fixture *net)
#define WITH_SUBNET(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

/* As a takeover does: the state stays, and all that the SA kept to itself goes. */
void fixture_restart_sa(struct fixture *net);
void fixture_configure(struct fixture *net, const char *option, const char *value);
void fixture_configure_file(struct fixture *net, const char *option, const char *text);
void fixture_set_pkeys(struct fixture *net, unsigned lid, uint16_t first, uint16_t second);
/* Gives a host other LIDs, and routes them. */
void fixture_move_host(struct fixture *net, unsigned host, uint16_t lid, uint8_t lmc);
const struct endport *fixture_endport(const struct fixture *net, unsigned lid);
/* To be changed and put back. */
struct port_record fixture_port(const struct fixture *net, unsigned lid, unsigned number);

/* Encodes a request. `record` may be NULL. */
void fixture_encode(struct fixture *net, uint8_t bytes[MAD_SIZE], enum mad_method method,
		    const struct record_type *type, uint64_t components, const void *record);
void fixture_deliver(struct fixture *net, unsigned lid, const uint8_t *bytes, size_t length);
/* Only delivers it. */
void fixture_send(struct fixture *net, unsigned lid, enum mad_method method,
		  const struct record_type *type, uint64_t components, const void *record);
/* Runs the SA until it has nothing to do now, and returns the status of its last reply. */
unsigned fixture_await(struct fixture *net, const struct record_type *type);
/* Forgets what was sent so far, sends, and awaits. */
unsigned fixture_ask(struct fixture *net, unsigned lid, enum mad_method method,
		     const struct record_type *type, uint64_t components, const void *record);
union record fixture_record(const struct fixture *net, const struct record_type *type,
			    unsigned index);

#define assert_logged(net, text) assert_non_null(strstr((net)->fake->log->str, text))
#define assert_counted(net, name, count)                                                           \
	assert_int_equal(counter_value((net)->fake->runtime, name), count)
