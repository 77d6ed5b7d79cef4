/* What every part of a twin may know. twin.c owns it all, and alone changes what is const here. */
#pragma once

#include "ha/local_port.h"
#include "ha/peer.h"
#include "ha/running_config.h"
#include "ha/sm_table.h"
#include "sm/base/timer.h"
#include "sm/model/names.h"

struct ha {
	struct runtime *runtime;
	const struct config *config; /* the view of `running` */
	uint64_t own_guid;
	const struct peer_link *link;
	const struct role *role;
	const struct peer *peer;
	const struct local_port *port;
	struct replica *replica;
	struct sm_table *sms;
	struct running_config *running;
	struct timer *step; /* when it fires, the twin decides on all that it then knows */
};

static inline uint64_t ha_now_us(const struct ha *ha)
{
	return runtime_now_us(ha->runtime);
}

static inline uint64_t ha_dead_us(const struct ha *ha)
{
	return dead_time_us(ha->config);
}

/* The other twin may not have a new ha_dead_after_ms yet, and would take over by its own. */
uint64_t ha_shortest_dead_us(const struct ha *ha);

static inline struct state *ha_state(const struct ha *ha)
{
	return replica_state(ha->replica);
}

static inline struct name ha_name_of(const struct ha *ha, uint64_t guid)
{
	return guid_name(ha->config, ha_state(ha), guid);
}

static inline void ha_step_within(const struct ha *ha, uint64_t delay_us)
{
	timer_start_within(ha->step, delay_us);
}

/* We may neither become master nor stand by for a foreign one yet: see sm/survey/guard.h. */
static inline bool ha_needs_guard(const struct ha *ha)
{
	return state_is_blank(ha_state(ha)) && !ha->role->has_passed_guard &&
	       !ha->config->force_first_start;
}

/* The other twin's port, from its hello or else from the stored state. Zero if unknown. */
uint64_t ha_twin_guid(const struct ha *ha);
/* Whether that is the other twin, or a new SM that may yet say so over Ethernet. */
bool ha_may_be_twin(const struct ha *ha, const struct remote_sm *sm);
/* There is another twin, which is neither heard nor has stopped: it may be master. */
bool ha_twin_is_unheard(const struct ha *ha);
/* It is heard, or answers Get(SMInfo). */
bool ha_twin_is_alive(const struct ha *ha);
/* An SM with another SM_Key gets an alarm, and no say in who is master (IBA C14-61.2.1). */
bool ha_trusts(const struct ha *ha, const struct sm_info *info);
/* Above zero if the twin's state is the later, below if ours is. Both twins find the same. */
int ha_compare_states(const struct ha *ha);
/* And it is heard. */
bool ha_peer_has_later_state(const struct ha *ha);
bool ha_is_outranked_by(const struct ha *ha, const struct remote_sm *sm);
bool ha_is_outranked_by_peer(const struct ha *ha);
bool ha_peer_outranks(const struct ha *ha, const struct remote_sm *sm);
/* Until then no twin can have taken over by our silence since our own port was last read. */
uint64_t ha_port_is_fresh_until_us(const struct ha *ha);
