/*
 * Hosts that use the SA as Linux does on an mlx5 adapter. Each remembers what it has been promised,
 * and asks again only on the events that make Linux ask.
 */
#pragma once

#include "sm/mad/registrations.h"
#include "tests/sim/packet.h"

enum {
	BROADCAST_GROUP = 0,
	GROUP_IDS = 64,
};

enum sa_attribute {
	ASK_INFORM_INFO = 0x03,
	ASK_GUID_INFO = 0x30,
	ASK_SERVICE = 0x31,
	ASK_PATH = 0x35,
	ASK_MEMBER = 0x38,
	ASK_INFORM_RECORD = 0xf3,
};

/* Each kind has its own ids. */
enum holding_kind {
	MEMBERSHIP,   /* of the group of that id, below GROUP_IDS */
	SENDERSHIP,   /* the same, send-only */
	ALIAS_GUID,   /* at that index, from 1; the SA chooses those at odd indexes */
	SERVICE,      /* with that id */
	SUBSCRIPTION, /* to trap 64 + id */
	HOLDING_KINDS,
};

enum standing {
	ABSENT,	 /* never asked for, given up, or forgotten */
	PENDING, /* the SA may or may not have it */
	HELD,	 /* acknowledged, and nothing since has told the host to ask again */
};

struct holding {
	struct host *host;
	enum holding_kind kind;
	unsigned id;
	bool wanted;
	enum standing standing;
	uint64_t granted; /* the MLID or the alias, as last acknowledged */
	uint64_t answered_us;
	struct query *query;
	struct event backoff;
};

struct host {
	struct hosts *hosts;
	struct sim_port *port;
	uint16_t sa_lid; /* cached */
	uint32_t last_tid;
	GQueue queries;
	GPtrArray *holdings;
	unsigned reports;
	uint64_t last_answer_us; /* to a probe */
};

struct hosts {
	struct fabric *fabric;
	GPtrArray *all;
	bool ignore_reregister;
	uint64_t acknowledgements, refusals;
	uint64_t touched_groups; /* a bit for each that a host has been asked to join or leave */

	struct {
		uint64_t sent, answered, longest_gap_us;
	} probes;
	struct {
		unsigned pending;
		char *complaint;
	} inquiry;
};

/* One on each of the fabric's adapter ports. Each wants the broadcast group. */
struct hosts *hosts_new(struct fabric *fabric);
void hosts_free(struct hosts *hosts);

/* The host keeps asking until it has it, or is rid of it. */
struct holding *host_want(struct host *host, enum holding_kind kind, unsigned id, bool wanted);
/* NULL if the host has never wanted it. */
struct holding *host_holding(const struct host *host, enum holding_kind kind, unsigned id);
/* Drops everything but the broadcast group without a word to the SA, as a reboot does. */
void host_forget(struct host *host);
/* The host may be NULL. */
bool host_uses_alias(const struct host *host, uint64_t alias);

enum host_event {
	HOST_PORT_ACTIVE,
	HOST_PORT_ERROR,
	HOST_LID_CHANGE,
	HOST_PKEY_CHANGE,
	HOST_REREGISTER,
};

void host_notice(struct host *host, enum host_event event);
/* Takes the packet. */
void host_receive(struct host *host, struct packet *packet);

/* Queries (query.c) */

struct question {
	uint8_t method;
	uint16_t attribute;
	uint64_t components, sa_key;
	uint32_t qpn; /* zero for QP 1 */
	uint8_t record[MAD_SIZE - SA_HEADER_SIZE];
};

struct answer {
	uint16_t status;
	const uint8_t *records;
	size_t size, stride;
};

/* Sends it `tries` times at most, with one TID and to one LID. The answer is NULL on a timeout. */
struct query *query_start(struct host *host, const struct question *question, unsigned tries,
			  uint64_t interval_us,
			  void (*done)(void *context, const struct answer *answer), void *context);
void query_cancel(struct query *query);

struct question path_question(const struct host *from, uint64_t to_guid);
uint16_t path_dlid(const struct answer *answer);
/* One PathRecord query that is never repeated, for measuring how long the SA is away. */
void host_probe(struct host *host);

/* Records (holding.c) */

struct gid group_mgid(unsigned id);
const char *holding_kind_name(enum holding_kind kind);
/* The Set or Delete that would make things as the host wants them. */
struct question holding_request(const struct holding *holding);
/* Reads a successful reply to that Set. Returns false if it is a refusal all the same. */
bool holding_take_grant(struct holding *holding, const struct answer *answer);
/* Asks the SA whether it has it, and complains to the inquiry if host and SA disagree. */
void holding_inquire(struct holding *holding);

struct state;
bool holding_is_in_state(const struct holding *holding, const struct state *state);
