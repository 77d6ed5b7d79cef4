/*
 * A master: the subnet manager and administrator. It is made when mastership is won and freed when
 * that is lost, so nothing of one term survives into the next but the state.
 */
#pragma once

#include "sm/sweep/takeover.h"

struct sm_events {
	void *context;
	/* The topology has been read, and nothing has been written to what is new in it. */
	void (*discovered)(void *context);
	/* A port says that something about it has changed: perhaps the SM on it. */
	void (*port_changed)(void *context, uint64_t guid);
};

/* The pointers are borrowed. */
struct sm_setup {
	struct runtime *runtime;
	const struct config *config;
	struct state *state;
	uint64_t own_guid;
	const GArray *managers; /* struct sm_info: every SM known, ourselves included */
	struct ha_ops pair;
	struct sm_events events;
	struct inheritance inheritance;
};

struct sm *sm_new(const struct sm_setup *setup);
void sm_free(struct sm *sm);

/* A response or a timeout. Returns whether it was ours. */
bool sm_receive_response(struct sm *sm, const struct smp *smp, bool timed_out);
void sm_receive_trap(struct sm *sm, const struct smp *trap, const struct mad_address *from);
void sm_receive_performance(struct sm *sm, const struct mad_packet *packet);
void sm_receive_sa(struct sm *sm, const struct mad_packet *packet);

/* The pair's answers may have changed. */
void sm_resume(struct sm *sm);
void sm_config_changed(struct sm *sm);
void sm_sweep(struct sm *sm, enum sweep_depth depth, const char *reason);
/* What another master wrote raised no trap, and some of it may still be on its way. */
void sm_audit_after_rival(struct sm *sm, const char *reason);
void sm_reregister_all(struct sm *sm, const char *reason);
void sm_set_standby(struct sm *sm, uint64_t guid);

/* A request from this LID reached the standby, so its sender has not moved. */
void sm_note_unmoved(struct sm *sm, uint16_t lid);
/* See adoption.h. */
void sm_adopt(struct sm *sm, const struct change *change);
/* See takeover_lease_ended. */
void sm_lease_ended(struct sm *sm);
/* After a stall another master may have had them. */
void sm_discard_unanswered(struct sm *sm);

/* See home_switch.h. */
void sm_check_home_switch(struct sm *sm);
bool sm_home_switch_names_another(const struct sm *sm);
bool sm_home_switch_is_ours_since(const struct sm *sm, uint64_t since_us);

/* The LID under which our own port names itself master, or zero until it has been seen to. */
uint16_t sm_claimed_lid(const struct sm *sm);
bool sm_is_warm(const struct sm *sm);
bool sm_has_moved_hosts(const struct sm *sm);
/* No request is unanswered and no Set is on its way. */
bool sm_is_drained(const struct sm *sm);
struct sweep_stats sm_sweep_stats(const struct sm *sm);
struct health *sm_health(struct sm *sm);
/* For directed routes from our own port. */
struct subnet *sm_subnet(struct sm *sm);
