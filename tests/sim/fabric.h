/* The hardware: adapters, switches and cables, and what has been done to them. */
#pragma once

#include "sm/mad/notice.h"
#include "sm/mad/port_counters.h"
#include "tests/sim/world.h"

enum {
	PORTS_MAX = 127,
	PORT_PKEYS_MAX = 2 * PKEY_BLOCK_SIZE,
	PORT_GUIDS = 2 * GUID_BLOCK_SIZE,
	ARBITRATION_ENTRIES = 8,
	TRANSIT_QUEUE = 8,
};

enum physical_state {
	PHYSICAL_POLLING = 2,
	PHYSICAL_DISABLED = 3,
	PHYSICAL_LINK_UP = 5,
};

struct packet;

/* A subnet manager's hold on a port. */
struct agent {
	void *context;
	/* Takes the packet, or returns false to leave it to the host's kernel. */
	bool (*receive)(void *context, struct packet *packet);
};

/* No data is carried, so these counters rise at a rate that a scenario sets. */
struct running_count {
	uint64_t total, since_us, per_s;
};

/* A device's performance agent. All zeros is a recent one, with every counter in 64 bits. */
struct pma_model {
	bool lacks_extended, lacks_extended_wait, lacks_wait, lacks_class_port_info;
	bool refuses_extended; /* though it offers it */
	bool is_silent, is_busy;
	struct pma_redirection redirection; /* none without a QP */
	bool redirects_for_ever;
	unsigned queries;
};

struct sim_port {
	struct device *device;
	uint8_t number;
	uint64_t guid; /* of an end port */
	struct port_info info;
	uint16_t pkeys[PORT_PKEYS_MAX];
	unsigned pkey_events; /* that no program has yet taken */
	uint64_t guids[PORT_GUIDS];
	uint64_t m_key_lease_ends_us;
	uint64_t *sl_to_vl; /* by input port, a VL to each nibble; NULL until written */
	uint8_t arbitration[2][2 * ARBITRATION_ENTRIES]; /* the low table, then the high */
	unsigned errors[PORT_COUNTER_COUNT];
	struct running_count sent_words, waits;

	struct sim_port *far; /* NULL without a cable */
	bool unplugged;
	unsigned loss; /* the share of the packets that come in by its cable, in percent */
	bool hides_errors;
	struct event training;

	struct agent *agent;
	struct host *host;

	/* A quiet takeover may disturb it: it is a twin's own, or has no spare P_Key slot. */
	bool is_exempt;
	bool is_resetting;   /* nothing that it sends arrives, even at itself */
	uint16_t last_lid;   /* remembered through power cuts */
	unsigned times_told; /* to reregister, by the bit or by a reset of its link */
};

/* What closed firmware might do, and OpenSM would never show. */
struct oddities {
	bool forgets_lids; /* once its link falls, an adapter reads `forgotten_lid` for both */
	uint16_t forgotten_lid;
	bool hides_port0_state; /* a base port 0 reads zero */
	bool port0_is_down;	/* for good, whichever kind it is */
	bool refuses_extended_port0_set;
	bool changes_state_alone; /* it ignores the parameters of a Set that changes PortState */
	bool arms_only_if_agreed; /* on MTU and VLs, with the far end */
	bool refuses_sl_to_vl, refuses_arbitration;
	bool ignores_lft_above_top; /* but echoes the block */
	bool keeps_its_routes;	    /* and answers a Set with them */
	bool keeps_its_vls;	    /* whatever OperationalVLs it is sent */
};

/* What a device is built with. */
struct model {
	uint8_t mtu_cap, vl_cap, speed_ext;
	uint16_t device_id, partition_cap, enforcement_cap, mft_cap;
	bool can_reregister, has_enhanced_port0, has_mft_top;
	bool raises_no_pkey_event;
	bool refuses_mft_top; /* though it has it; it then forwards every MLID */
};

/* What is wrong with a device's agent. It goes on forwarding data, and a reboot is no cure. */
struct sickness {
	bool is_mute; /* it sends no trap either */
	bool drops_sets, refuses_sets;
	bool refuses_pkeys;
	bool refuses_optimized_sl_to_vl; /* though it offers it */
	uint64_t delay_us;		 /* for each SMP of its own */
	uint64_t optimized_sl_to_vl_us;	 /* more, for that Set */
	uint64_t transit_us; /* for each directed SMP that crosses it, in either direction */
};

struct device {
	struct fabric *fabric;
	unsigned index;
	char name[24];
	uint64_t guid;
	bool is_switch, is_on;
	struct model model;
	struct oddities oddities;
	struct pma_model pma;
	unsigned island; /* see device_island() */

	struct sickness sickness;
	unsigned sma_queued;
	uint64_t sma_free_us;	  /* when its SMA will have served all that is queued */
	uint64_t transit_free_us; /* the same, for the directed SMPs that cross it */
	uint64_t smps_received;	  /* whether it served them or not */
	uint64_t smps_harmed;	  /* by its present sickness: dropped, refused or delayed */
	uint64_t first_harmed_us;
	uint8_t harmed_path[SMP_MAX_HOPS + 1]; /* InitialPath of the latest of those */
	uint64_t harmed_path_since_us;
	struct {
		struct event repeat;
		struct sim_port *port;
		enum trap_number number;
		uint64_t tid;
	} trap;

	struct switch_info switch_info;
	GArray *lft, *mft; /* as far as they have been written */
	uint64_t garbage;  /* seeds the rest of them */

	uint8_t port_count;
	struct sim_port ports[]; /* an adapter leaves 0 unused */
};

/* What a quiet takeover must not do. Exempt ports are left out. */
#define DISTURBANCES(X)                                                                            \
	X(REREGISTER, "a port was told to reregister")                                             \
	X(LINK_RESET, "a link was reset")                                                          \
	X(LID_CHANGE, "a LID changed")                                                             \
	X(ROUTE_CHANGE, "a route changed")                                                         \
	X(PKEY_CHANGE, "a live P_Key slot changed")                                                \
	X(ALIAS_CHANGE, "an alias GUID changed")                                                   \
	X(MULTICAST_GAP, "multicast stopped flowing")                                              \
	X(LOOP, "a packet went round a loop")

#define DISTURBANCE_ENUMERATOR(NAME, text) DISTURBED_BY_##NAME,

enum disturbance {
	DISTURBANCES(DISTURBANCE_ENUMERATOR) DISTURBANCE_COUNT
};

struct fabric_counts {
	uint64_t smps, sets, traps;
	uint64_t illegal_sets;	      /* no race or retry excuses these */
	uint64_t refused_transitions; /* of PortState, which one may */
	uint64_t umad_misuses, m_key_violations, vl15_drops;
	uint64_t lost, late, repeated;
};

/* The chances, in percent, that befall each MAD on a cable. */
struct impairment {
	unsigned loss, lateness, repetition;
};

struct fabric {
	struct world *world;
	GPtrArray *devices, *switches; /* struct device */
	GPtrArray *adapter_ports;      /* struct sim_port, those built with a cable */
	GPtrArray *isls;	       /* struct sim_port: one end of each cable between switches */
	bool islands_are_known;

	uint64_t sma_service_us;
	unsigned vl15_queue;
	struct impairment impairment;
	/* A scenario's own choice of MADs to lose. */
	bool (*loses)(const struct packet *packet);
	bool (*refuses)(const struct packet *set);
	/* And its own look at each LFT block that has just been written. */
	void (*inspects)(struct device *device, unsigned block);

	struct fabric_counts counts;
	char *first_violation; /* an illegal Set or a misuse of umad */
	uint64_t disturbances[DISTURBANCE_COUNT];
	/* A Set sent through a stall may land. Settling shows that it is repaired. */
	unsigned stray_alias_sets;
	GByteArray *steady_lids; /* non-zero at each LID whose routes must not change */

	struct {
		void *context;
		void (*links_changed)(void *context);
		void (*mft_changed)(void *context, unsigned mlid);
		/* Returns whether the loss of the old key was asked for. */
		bool (*pkey_written)(void *context, const struct sim_port *port, uint16_t old,
				     uint16_t key);
	} observer;
};

struct fabric *fabric_new(struct world *world);
void fabric_free(struct fabric *fabric);
void fabric_disturb(struct fabric *fabric, enum disturbance what, const struct device *where);
const char *disturbance_text(enum disturbance what);
void fabric_note_violation(struct fabric *fabric, uint64_t *count, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* It starts switched off. */
struct device *device_new(struct fabric *fabric, bool is_switch, unsigned port_count,
			  const struct model *model);
/* It comes back blank, with garbage in its tables. */
void device_set_power(struct device *device, bool on);
/* An empty sickness is the cure. For a whole fabric that is slow, set sma_service_us. */
void device_set_sickness(struct device *device, struct sickness sickness);
/* Equal for devices that SMPs can pass between. */
unsigned device_island(struct device *device);

bool port_has_routes(const struct sim_port *port);
/* -1 if the port does not have the key. */
int slot_of(const struct sim_port *port, uint16_t key);

void cable_connect(struct sim_port *a, struct sim_port *b);
void cable_remove(struct sim_port *port);
void cables_swap(struct sim_port *one, struct sim_port *other);
void cable_set_plugged(struct sim_port *port, bool plugged);
/* Takes the link down. It trains again if it can. */
void link_reset(struct sim_port *port);
void port_set_state(struct sim_port *port, enum port_state state);
/* Opens or closes issm. */
void port_set_agent(struct sim_port *port, struct agent *agent);
void port_set_is_sm(struct sim_port *port, bool is_sm);

static inline bool device_takes_sets(const struct device *device)
{
	const struct sickness *sickness = &device->sickness;

	return !sickness->is_mute && !sickness->drops_sets && !sickness->refuses_sets;
}

static inline bool device_is_sick(const struct device *device)
{
	const struct sickness *sickness = &device->sickness;

	return !device_takes_sets(device) || sickness->refuses_optimized_sl_to_vl ||
	       sickness->delay_us || sickness->optimized_sl_to_vl_us || sickness->transit_us;
}

static inline bool link_is_up(const struct sim_port *port)
{
	return port->far && port->info.state >= PORT_INIT;
}

/* The port that holds the LID: port 0 of a switch, or the port itself. */
static inline struct sim_port *addressed_port(struct sim_port *port)
{
	return port->device->is_switch ? port->device->ports : port;
}

static inline bool port_has_lid(const struct sim_port *port, unsigned lid)
{
	return port->info.lid &&
	       lid >> port->info.lmc == (unsigned)port->info.lid >> port->info.lmc;
}

/* Switch tables (tables.c) */

uint8_t lft_entry(const struct device *device, unsigned lid);
void lft_write(struct device *device, unsigned block, const uint8_t *ports);
/* The egress port, 0 for the switch itself, or LFT_NO_ROUTE. */
uint8_t switch_route(const struct device *device, unsigned lid);
uint16_t mft_entry(const struct device *device, unsigned mlid, unsigned position);
void mft_write(struct device *device, unsigned block, unsigned position,
	       const struct mft_block *entries);
unsigned switch_last_written_mlid(const struct device *device);
bool switch_forwards(const struct device *device, unsigned mlid, unsigned port);
