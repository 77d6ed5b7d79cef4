/* Looking for a master: discover the fabric, ask every SM on it, and give way to a better one. */
#include "ha/scout.h"
#include "ha/twin_private.h"

/* How long we wait for a better SM to make itself master, by what it says that it is doing. */
#define DISCOVERING_PATIENCE_US (60 * US_PER_S)
#define DEPOSER_PATIENCE_US (20 * US_PER_S)
#define STANDBY_PATIENCE_DEAD_TIMES 6

static void on_scouted(void *context)
{
	twin_step_within(context, 0);
}

void search_end(struct twin *twin)
{
	g_clear_pointer(&twin->election.scout, scout_free);
	twin->election.roll_called_us = 0;
}

static bool must_wait_for(const struct twin *twin, const struct manager *manager)
{
	uint64_t waited_us = twin_now_us(twin) - twin->election.roll_called_us;
	uint64_t patience_us = STANDBY_PATIENCE_DEAD_TIMES * twin_dead_us(twin);
	enum sm_state state = manager_state(manager);
	bool is_twin = twin_may_be(twin, manager);

	/* Somebody has just deposed us. If that was this one, we would only depose it in turn. */
	if (twin->was_fenced && !manager->answered_us && !manager->denied_us)
		return waited_us < DEPOSER_PATIENCE_US;
	if (state == SM_NOT_ACTIVE || !twin_trusts(twin, &manager->info) ||
	    rival_spurns_handover(twin, manager))
		return false;
	if (manager_outranks_us(twin, manager))
		return waited_us <
		       (state == SM_DISCOVERING ? DISCOVERING_PATIENCE_US : patience_us);
	/* A standby twin may be current, and about to take over quietly. */
	if (is_twin && state == SM_STANDBY)
		return waited_us < patience_us;
	/* It may have newer state on its disk, and be about to say so. */
	return is_twin && !twin->peer->guid && waited_us < twin_dead_us(twin);
}

static enum search_result judge(struct twin *twin, uint64_t *master_guid)
{
	enum search_result result = SEARCH_FOUND_NONE;

	EACH_MANAGER(manager, twin->roll)
	{
		bool is_heard = manager->guid == twin->peer->guid && peer_is_heard(twin->peer);

		roll_ask(twin->roll, manager->guid, twin_dead_us(twin) / 3);
		/* Between twins that hear each other, consent settles it. */
		if (is_heard && !twin_peer_is_master(twin))
			continue;
		if (manager_state(manager) == SM_MASTER && twin_trusts(twin, &manager->info)) {
			*master_guid = manager->guid;
			return SEARCH_FOUND_MASTER;
		}
		if (!roll_has_verdict(twin->roll, manager) || must_wait_for(twin, manager))
			result = SEARCH_GOING_ON;
	}
	return result;
}

enum search_result search_step(struct twin *twin, uint64_t *master_guid)
{
	struct election *election = &twin->election;

	if (!election->scout && twin_now_us(twin) >= election->next_scout_us)
		election->scout = scout_new(twin->runtime, twin->config, twin->guid,
					    twin_state(twin), on_scouted, twin);
	if (!election->scout || !scout_topology(election->scout))
		return SEARCH_GOING_ON;
	if (!election->roll_called_us) {
		election->roll_called_us = twin_now_us(twin);
		roll_keep_only(twin->roll, 0);
		roll_call(twin->roll, scout_topology(election->scout), twin_other_guid(twin));
	}
	return judge(twin, master_guid);
}
