#include "ha/search.h"

#include "sm/discovery/discovery.h"
#include "sm/model/names.h"
#include "sm/survey/guard.h"

/* How long we wait for a better SM to make itself master, by the state that it shows. */
#define DISCOVERING_TIMEOUT_US (60 * US_PER_S)
#define SILENT_TIMEOUT_US (20 * US_PER_S)
#define STANDBY_TIMEOUT_DEAD_TIMES 6
#define TWIN_DIALS_US (2 * US_PER_S)

struct search {
	const struct ha *ha;
	struct subnet *subnet; /* with a state of its own: the replica is the master's to write */
	struct discovery *discovery;
	struct guard *guard; /* NULL unless this is a first start */
	uint64_t discovered_us;
};

static void on_discovered(void *context)
{
	struct search *search = context;
	const struct ha *ha = search->ha;

	/* A port that is late may be the master's. */
	if (!search->discovered_us && discovery_is_idle(search->discovery) &&
	    discovery_has_own_link(search->discovery)) {
		search->discovered_us = ha_now_us(ha);
		sm_table_keep_only(ha->sms, 0);
		sm_table_update(ha->sms, search->subnet, ha_twin_guid(ha));
	}
	ha_step_within(ha, 0);
}

struct search *search_new(const struct ha *ha)
{
	struct search *search = g_new0(struct search, 1);
	struct state *state = state_new();
	/* A refusal names ports, which takes their descriptions. */
	bool may_refuse = ha_needs_guard(ha) && ha->port->info.state == PORT_ACTIVE;

	state_borrow_keys(state, ha_state(ha));
	search->ha = ha;
	search->subnet = subnet_new(&(struct subnet_setup){ ha->runtime, ha->config, state,
							    .own_guid = ha->own_guid,
							    .seeks_sms_only = !may_refuse });
	search->discovery =
		discovery_new(search->subnet, SMP_NORMAL,
			      &(struct discovery_events){ search, .settled = on_discovered });
	discovery_keep_replies(search->discovery);
	discovery_scan_all(search->discovery);
	return search;
}

void search_free(struct search *search)
{
	struct state *state = subnet_state(search->subnet);

	g_clear_pointer(&search->guard, guard_free);
	discovery_free(search->discovery);
	subnet_free(search->subnet);
	state_free(state);
	g_free(search);
}

bool search_receive(struct search *search, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(subnet_window(search->subnet), smp, timed_out);
}

struct reply_cache *search_take_replies(struct search *search)
{
	return discovery_take_replies(search->discovery);
}

uint64_t search_polling_us(const struct search *search)
{
	return ha_now_us(search->ha) - search->discovered_us;
}

bool search_shares_a_switch(const struct search *search)
{
	EACH_SWITCH(node, subnet_state(search->subnet))
		if (state_node(ha_state(search->ha), node->record.guid))
			return true;
	return false;
}

static bool must_wait_for(const struct search *search, const struct remote_sm *sm)
{
	const struct ha *ha = search->ha;
	uint64_t waited_us = search_polling_us(search);
	uint64_t timeout_us = STANDBY_TIMEOUT_DEAD_TIMES * ha_dead_us(ha);
	enum sm_state state = remote_sm_state(sm);
	bool is_twin = ha_may_be_twin(ha, sm);

	/* If this is the SM that has just fenced us, we would only fence it in turn. */
	if (ha->role->last_term == LAST_TERM_FENCED && !sm->answered_us && !sm->denied_us)
		return waited_us < SILENT_TIMEOUT_US;
	if (state == SM_NOT_ACTIVE || !ha_trusts(ha, &sm->info) ||
	    sm_table_ignores_handover(ha->sms, sm))
		return false;
	if (ha_is_outranked_by(ha, sm))
		return waited_us < (state == SM_DISCOVERING ? DISCOVERING_TIMEOUT_US : timeout_us);
	/* A standby twin may be current, and about to take over quietly. */
	if (is_twin && state == SM_STANDBY)
		return waited_us < timeout_us;
	/* It may have newer state on its disk, and be about to say so. */
	return is_twin && !peer_heard_us(ha->peer) && waited_us < ha_dead_us(ha);
}

static void on_judged(void *context)
{
	ha_step_within(((struct search *)context)->ha, 0);
}

static enum search_result consult_guard(struct search *search)
{
	if (!search->guard)
		search->guard =
			guard_new(search->subnet, ha_twin_guid(search->ha), on_judged, search);
	if (guard_verdict(search->guard) == GUARD_READING || !sm_table_has_results(search->ha->sms))
		return SEARCH_GOING_ON;
	if (guard_verdict(search->guard) == GUARD_PASSED &&
	    !sm_table_untrusted_master(search->ha->sms))
		return SEARCH_PASSED_GUARD;
	/* The master may be our twin, whose state we would then be given. */
	return search->ha->config->ha_peer && search_polling_us(search) < TWIN_DIALS_US
		       ? SEARCH_GOING_ON
		       : SEARCH_REFUSED;
}

char *search_refusal(const struct search *search)
{
	if (guard_verdict(search->guard) == GUARD_REFUSED)
		return guard_refusal(search->guard);
	return g_strdup_printf(GUARD_UNTRUSTED_MASTER_FORMAT ".\n" GUARD_ADVICE,
			       guid_name(search->ha->config, subnet_state(search->subnet),
					 sm_table_untrusted_master(search->ha->sms))
				       .text);
}

enum search_result search_step(struct search *search, uint64_t *master_guid)
{
	const struct ha *ha = search->ha;
	enum search_result result = SEARCH_FOUND_NONE;

	if (!search->discovered_us)
		return SEARCH_GOING_ON;
	if (ha_needs_guard(ha))
		return consult_guard(search);
	EACH_REMOTE_SM(sm, ha->sms) {
		sm_table_poll(ha->sms, sm->guid, ha_dead_us(ha) / 3);
		/* Between twins that hear each other, the vote settles it. */
		if (sm->guid == peer_guid(ha->peer) && peer_denies_being_master(ha->peer))
			continue;
		if (remote_sm_state(sm) == SM_MASTER && ha_trusts(ha, &sm->info)) {
			*master_guid = sm->guid;
			return SEARCH_FOUND_MASTER;
		}
		if (!sm_table_has_final_result(ha->sms, sm) || must_wait_for(search, sm))
			result = SEARCH_GOING_ON;
	}
	return result;
}
