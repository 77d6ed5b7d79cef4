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
enum registration_kind {
	MEMBERSHIP,   /* of the group of that id, below GROUP_IDS */
	SENDERSHIP,   /* the same, send-only */
	ALIAS_GUID,   /* at that index, from 1; the SA chooses those at odd indexes */
	SERVICE,      /* with that id */
	SUBSCRIPTION, /* to trap 64 + id */
	REGISTRATION_KINDS,
};

enum registration_state {
	ABSENT,	 /* never asked for, given up, or forgotten */
	PENDING, /* the SA may or may not have it */
	HELD,	 /* acknowledged, and nothing since has told the host to ask again */
};

struct registration {
	struct host *host;
	enum registration_kind kind;
	unsigned id;
	bool wanted;
	enum registration_state state;
	uint64_t granted; /* the MLID or the alias, as last acknowledged */
	uint64_t answered_us;
	struct query *query;
	struct event backoff;
};

struct host {
	struct hosts *hosts;
	struct sim_port *port;
	uint16_t sa_lid;		   /* cached */
	struct sa_member_record broadcast; /* as last granted: what its other joins ask for */
	uint32_t last_tid;
	GQueue queries;
	GPtrArray *registrations;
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
		char *mismatch;
	} verification;
};

/* One on each of the fabric's adapter ports. Each wants the broadcast group. */
struct hosts *hosts_new(struct fabric *fabric);
void hosts_free(struct hosts *hosts);

/* The host keeps asking until it has it, or is rid of it. */
struct registration *host_want(struct host *host, enum registration_kind kind, unsigned id,
			       bool wanted);
/* NULL if the host has never wanted it. */
struct registration *host_registration(const struct host *host, enum registration_kind kind,
				       unsigned id);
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

struct host_request {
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
struct query *query_start(struct host *host, const struct host_request *request, unsigned tries,
			  uint64_t interval_us,
			  void (*done)(void *context, const struct answer *answer), void *context);
void query_cancel(struct query *query);

struct host_request path_request(const struct host *from, uint64_t to_guid);
uint16_t path_dlid(const struct answer *answer);
/* One PathRecord query that is never repeated, for measuring how long the SA is away. */
void host_probe(struct host *host);

/* Records (registration.c) */

struct gid group_mgid(unsigned id);
const char *registration_kind_name(enum registration_kind kind);
/* The Set or Delete that would make things as the host wants them. */
struct host_request registration_request(const struct registration *registration);
/* Reads a successful reply to that Set. Returns false if it is a refusal all the same. */
bool registration_take_grant(struct registration *registration, const struct answer *answer);
/* Asks the SA whether it has it, and records a mismatch if host and SA disagree. */
void registration_verify(struct registration *registration);

struct state;
bool registration_is_in_state(const struct registration *registration, const struct state *state);
