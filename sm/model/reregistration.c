#include "sm/model/reregistration.h"

#include "sm/base/timer.h"
#include "sm/model/registry.h"

enum {
	PORTS_PER_STEP = 128
};

struct deadline {
	uint64_t guid, due_us;
	uint32_t generation;
};

struct reregistration {
	struct runtime *runtime;
	const struct config *config;
	struct state *state;
	GQueue deadlines; /* earliest first */
	struct timer timer;
};

static uint64_t grace_us(const struct reregistration *reregistration)
{
	return reregistration->config->reregister_grace_s * US_PER_S;
}

/* A group adopted from another master, or half made at a takeover, may never get a member. */
static void retire_empty_groups(struct state *state)
{
	EACH_GROUP(group, state)
		if (!group->full_members && !group->record.permanent && !group->record.retired)
			registry_retire_group(state, group);
}

static void expire(void *context)
{
	struct reregistration *reregistration = context;
	struct state *state = reregistration->state;
	uint64_t now_us = runtime_now_us(reregistration->runtime);

	for (unsigned i = 0; reregistration->deadlines.length; i++) {
		const struct deadline *next = g_queue_peek_head(&reregistration->deadlines);
		const struct endport *endport = state_endport(state, next->guid);

		if (next->due_us > now_us || i == PORTS_PER_STEP) {
			timer_start(&reregistration->timer, MAX(next->due_us, now_us) - now_us);
			return;
		}
		if (endport && endport->record.generation == next->generation &&
		    !endport->record.needs_reregister)
			registry_drop_unrenewed(state, endport);
		g_free(g_queue_pop_head(&reregistration->deadlines));
	}
	retire_empty_groups(state);
}

static void start_grace_time(struct reregistration *reregistration, const struct endport *endport)
{
	struct deadline deadline = { endport->record.guid,
				     runtime_now_us(reregistration->runtime) +
					     grace_us(reregistration),
				     endport->record.generation };

	g_queue_push_tail(&reregistration->deadlines, g_memdup2(&deadline, sizeof deadline));
	timer_start_within(&reregistration->timer, grace_us(reregistration));
}

static void set_pending(struct state *state, const struct endport *endport, bool is_pending)
{
	struct endport_record record = endport->record;

	record.needs_reregister = is_pending;
	state_put_endport(state, &record);
}

void reregistration_require(struct state *state, const struct endport *endport)
{
	set_pending(state, endport, true);
}

void reregistration_require_all(struct state *state)
{
	EACH_ENDPORT(endport, state)
		set_pending(state, endport, true);
}

const struct endport *reregistration_mistaken_for(const struct state *state,
						  const struct port *port)
{
	const struct endport *holder = state_lid_holder(state, port->info.lid);

	return port->number && port->info.state == PORT_ACTIVE &&
			       port->info.sm_lid == state->subnet.sm_lid && holder &&
			       holder->port && holder != port->endport
		       ? holder
		       : NULL;
}

void reregistration_begin(struct state *state, const struct endport *endport)
{
	struct endport_record record = endport->record;

	record.generation++;
	state_put_endport(state, &record);
}

void reregistration_note_reset(struct state *state, const struct endport *endport)
{
	/* One that was out of service may have turned Active since it was read, and registered. */
	bool must_renew = !endport->record.in_service &&
			  (endport->members.length || tree_size(endport->services) ||
			   tree_size(endport->subscriptions));

	EACH_ITEM(const struct alias_record, alias, endport->aliases)
		must_renew |= alias->generation == endport->record.generation;
	if (must_renew)
		reregistration_begin(state, endport);
}

void reregistration_end(struct reregistration *reregistration, const struct endport *endport,
			uint32_t generation)
{
	if (endport->record.generation != generation)
		return;
	set_pending(reregistration->state, endport, false);
	if (generation)
		start_grace_time(reregistration, endport);
}

void reregistration_skip(struct state *state, const struct endport *endport)
{
	set_pending(state, endport, false);
}

struct reregistration *reregistration_new(struct runtime *runtime, const struct config *config,
					  struct state *state)
{
	struct reregistration *reregistration = g_new(struct reregistration, 1);

	*reregistration = (struct reregistration){ runtime, config, .state = state };
	timer_init(&reregistration->timer, runtime, expire, reregistration);
	timer_start(&reregistration->timer, grace_us(reregistration));
	EACH_ENDPORT(endport, state)
		if (endport->record.generation)
			start_grace_time(reregistration, endport);
	return reregistration;
}

void reregistration_free(struct reregistration *reregistration)
{
	timer_stop(&reregistration->timer);
	g_queue_clear_full(&reregistration->deadlines, g_free);
	g_free(reregistration);
}
