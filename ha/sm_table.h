/* The other subnet managers on the fabric, our twin among them, and what they say in SMInfo. */
#pragma once

#include "sm/fabric/subnet.h"

enum {
	MAX_REMOTE_SMS = 64,
	FAILURES_FOR_SILENCE = 6,
};

struct remote_sm {
	uint64_t guid;
	bool is_foreign;     /* it is not known to be the twin */
	struct sm_info info; /* as last answered */
	uint64_t listed_us, asked_us;
	uint64_t answered_us; /* zero if it never has */
	uint64_t master_us;   /* when the last poll that it answered as master was asked */
	uint64_t denied_us;   /* the same, for an answer of another state or of an error */
	unsigned failures;    /* polls lost since the last answer */
	unsigned outstanding;

	/* Disjoint as far as the fabric allows, so that one dead spine does not silence it. */
	struct smp_route routes[2];
	unsigned route_count;
	bool routes_are_stale;
	uint64_t drains_serial, switch_links_serial; /* of the state, when they were last checked */
};

#define EACH_REMOTE_SM(item, table) EACH_VALUE(const struct remote_sm, item, sm_table_sms(table))

struct sm_table *sm_table_new(struct runtime *runtime, const struct config *config,
			      uint64_t own_guid, void (*changed)(void *context), void *context);
void sm_table_free(struct sm_table *table);
void sm_table_config_changed(struct sm_table *table);
bool sm_table_receive(struct sm_table *table, const struct smp *smp, bool timed_out);

/* Lists the ports of a topology that have IsSM, and the twin's, and no others. Asks the new. */
void sm_table_update(struct sm_table *table, const struct subnet *subnet, uint64_t twin_guid);
/* Lists one port, and looks for routes to it if it needs them. */
void sm_table_add(struct sm_table *table, const struct state *state, uint64_t guid,
		  uint64_t twin_guid);
/* Forgets all but this one. */
void sm_table_keep_only(struct sm_table *table, uint64_t guid);

/* Asks for its SMInfo, unless it was asked within this long. Returns whether it did. */
bool sm_table_poll(struct sm_table *table, uint64_t guid, uint64_t interval_us);
/*
 * Polls an SM that is no longer listed by the routes that it last had, and returns whether it
 * answers. A switch forwards those even while its own agent is too sick to be discovered.
 */
bool sm_table_seek(struct sm_table *table, uint64_t guid);
/* Sends it a Set(SMInfo). Whether that took effect shows in its later answers. */
void sm_table_control(struct sm_table *table, uint64_t guid, enum sm_control control,
		      const struct sm_info *sender);

/* A higher SM that will not take the subnet when it is given it must not leave it unmanaged. */
void sm_table_note_handover(struct sm_table *table, const struct remote_sm *sm);
bool sm_table_ignores_handover(const struct sm_table *table, const struct remote_sm *sm);

GTree *sm_table_sms(const struct sm_table *table);
const struct remote_sm *sm_table_find(const struct sm_table *table, uint64_t guid);
/* It has answered, or has had the dead time. A master's Sets wait no longer for it. */
bool sm_table_has_result(const struct sm_table *table, const struct remote_sm *sm);
/* It has answered, or has had as long as the slowest may take. The second is for every SM. */
bool sm_table_has_final_result(const struct sm_table *table, const struct remote_sm *sm);
bool sm_table_has_results(const struct sm_table *table);
/* A master whose SM_Key is not ours, or zero. It and we would each ignore the other. */
uint64_t sm_table_untrusted_master(const struct sm_table *table);
/* Its last answer, or SM_NOT_ACTIVE if it has since fallen silent. */
enum sm_state remote_sm_state(const struct remote_sm *sm);

/* With an sm_key of zero, any will do. */
static inline bool sm_key_matches(const struct config *config, const struct sm_info *info)
{
	return !config->sm_key || info->sm_key == config->sm_key;
}

/* IBA 14.4.1: the higher priority, then the lower GUID. */
static inline bool outranks(unsigned priority, uint64_t guid, unsigned other_priority,
			    uint64_t other_guid)
{
	return priority != other_priority ? priority > other_priority : guid < other_guid;
}
