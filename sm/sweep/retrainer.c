#include "sm/sweep/retrainer.h"

#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/model/link_lag.h"
#include "sm/model/names.h"

ALARM(lagging_link, ALARM_FABRIC,
      "`twinsmctl links --bad` lists them. `twinsmctl retrain` takes each down for a moment.");
LOG_EVENT(link_retraining, LEVEL_INFO, 60);

#define REVIEW_US US_PER_S
#define POLL_US (10 * US_PER_MS)
#define RESCAN_US US_PER_S
#define REST_TIMEOUT_US (20 * US_PER_S)
#define RETURN_TIMEOUT_US (90 * US_PER_S)

enum {
	ATTEMPTS = 3
};

struct link {
	struct port_id near, far; /* the Set goes to the near end, so that its reply can return */
	unsigned attempts;
	bool has_tried_far, was_down;
};

struct batch {
	retrain_done *done; /* NULL while nothing has been asked for */
	void *context;
	struct retrain_scope scope;
	struct link links[RETRAIN_HOSTS_AT_ONCE];
	unsigned count; /* zero until they have been chosen */
	bool is_own;
	GPtrArray *names;
	uint64_t deadline_us, rescan_us;
};

struct retrainer {
	struct sweep_setup setup;
	const struct sweep *full, *targeted;
	struct timer review, poll;
	GTree *futile; /* see struct retrain_input */
	struct batch batch;
};

static void review(void *context)
{
	const struct subnet *subnet = ((struct retrainer *)context)->setup.subnet;
	g_autofree char *text = lagging_links_text(subnet_config(subnet), subnet_state(subnet));

	alarm_set(subnet_runtime(subnet), &lagging_link, text);
}

void retrainer_review(struct retrainer *retrainer)
{
	/* Each new wording is a line in the log, so a run of batches is reviewed once it ends. */
	if (retrainer->batch.done)
		timer_stop(&retrainer->review);
	else if (retrainer->setup.stats->finished_full)
		timer_start_within(&retrainer->review, REVIEW_US);
}

static void finish(struct retrainer *retrainer, const char *failure, const GPtrArray *held)
{
	struct batch batch = retrainer->batch;

	retrainer->batch = (struct batch){ 0 };
	timer_stop(&retrainer->poll);
	retrainer_review(retrainer);
	batch.done(batch.context,
		   &(struct retrain_result){ failure, batch.names, held, batch.is_own });
	g_ptr_array_unref(batch.names);
}

static void fail_at(struct retrainer *retrainer, unsigned index, const char *once_down)
{
	const struct link *link = &retrainer->batch.links[index];
	g_autofree char *failure =
		g_strdup_printf("the link from %s %s", (char *)retrainer->batch.names->pdata[index],
				link->was_down ? once_down : "could not be taken down");

	port_set_add(retrainer->futile, link->near);
	port_set_add(retrainer->futile, link->far);
	finish(retrainer, failure, NULL);
}

/* Then the state is the fabric's, and the routes use every link that has come back. */
static bool is_at_rest(const struct retrainer *retrainer)
{
	const struct sweep_setup *setup = &retrainer->setup;

	return setup->stats->finished_full && discovery_has_settled(setup->targeted_discovery) &&
	       sweep_busy_since_us(retrainer->full) == NEVER &&
	       sweep_busy_since_us(retrainer->targeted) == NEVER && subnet_own_port(setup->subnet);
}

static const struct port *nearer_end(const struct subnet *subnet, const struct port *port)
{
	struct dr_path near, far;

	if (!dr_routes_to(subnet_routes(subnet), port->far, &far))
		return port;
	return dr_routes_to(subnet_routes(subnet), port, &near) && near.hops <= far.hops
		       ? port
		       : port->far;
}

static void choose(struct retrainer *retrainer, uint64_t now_us)
{
	const struct subnet *subnet = retrainer->setup.subnet;
	const struct config *config = subnet_config(subnet);
	struct batch *batch = &retrainer->batch;
	struct retrain_choice choice = retrain_choose(
		&(struct retrain_input){ config, subnet_state(subnet), subnet_own_port(subnet),
					 batch->scope, retrainer->futile });

	EACH_ITEM(const struct port, port, choice.links) {
		const struct port *near = nearer_end(subnet, port);

		log_emit(subnet_runtime(subnet), &link_retraining,
			 "taking the link from %s down for %s, as an operator has asked",
			 cable_name(config, port).text, link_lag(config, port));
		batch->links[batch->count++] =
			(struct link){ port_id_of(near), .far = port_id_of(near->far) };
		batch->is_own = near->guid == subnet_own_guid(subnet);
		g_ptr_array_add(batch->names, g_strdup(cable_name(config, port).text));
	}
	batch->deadline_us = now_us + RETURN_TIMEOUT_US;
	if (!batch->count)
		finish(retrainer, NULL, choice.held);
	retrain_choice_clear(&choice);
}

enum progress {
	LINK_IS_PENDING,
	LINK_LAGS,
	LINK_IS_DONE,
};

static enum progress advance_link(struct retrainer *retrainer, struct link *link)
{
	const struct sweep_setup *setup = &retrainer->setup;
	const struct port *port = state_port_by_id(subnet_state(setup->subnet), link->near);

	if (!port || !port->far || port->info.state != PORT_ACTIVE ||
	    port->far->info.state != PORT_ACTIVE || !is_at_rest(retrainer) ||
	    port_writer_pending_ops(setup->port_writer, port) & PORT_OP_RETRAIN)
		return LINK_IS_PENDING;
	if (!link_lag(subnet_config(setup->subnet), port))
		return LINK_IS_DONE;
	if (link->was_down || link->attempts == ATTEMPTS)
		return LINK_LAGS;
	if (port_writer_pending_ops(setup->port_writer, port) ||
	    port_writer_pending_ops(setup->port_writer, port->far))
		return LINK_IS_PENDING;
	/* A far end that takes no Sets would never be brought up again. */
	if (!link->has_tried_far) {
		link->has_tried_far = true;
		port_writer_request(setup->port_writer, port->far, PORT_OP_REWRITE);
	} else {
		link->attempts++;
		port_writer_request(setup->port_writer, port, PORT_OP_RETRAIN);
	}
	return LINK_IS_PENDING;
}

static void advance_batch(struct retrainer *retrainer, uint64_t now_us)
{
	struct batch *batch = &retrainer->batch;
	bool rescans = now_us >= batch->rescan_us;
	int pending = -1, lagging = -1;

	if (rescans)
		batch->rescan_us = now_us + RESCAN_US;
	for (int i = 0; i < (int)batch->count; i++) {
		struct link *link = &batch->links[i];
		enum progress progress = advance_link(retrainer, link);

		if (progress == LINK_LAGS) {
			lagging = i;
		} else if (progress == LINK_IS_PENDING) {
			pending = i;
			/* The trap that tells of its return may be lost. */
			if (rescans && link->was_down)
				discovery_rescan(retrainer->setup.targeted_discovery, link->near);
		}
	}
	if (pending >= 0 && now_us >= batch->deadline_us)
		fail_at(retrainer, pending, "has not come back");
	else if (pending < 0 && lagging >= 0)
		fail_at(retrainer, lagging, "has retrained, and still lags");
	else if (pending < 0)
		finish(retrainer, NULL, NULL);
}

static void poll_batch(void *context)
{
	struct retrainer *retrainer = context;
	uint64_t now_us = runtime_now_us(subnet_runtime(retrainer->setup.subnet));

	timer_start(&retrainer->poll, POLL_US);
	if (!retrainer->batch.count && is_at_rest(retrainer))
		choose(retrainer, now_us);
	if (retrainer->batch.count)
		advance_batch(retrainer, now_us);
	else if (retrainer->batch.done && now_us >= retrainer->batch.deadline_us)
		finish(retrainer, "the fabric is still being swept", NULL);
}

void retrainer_next(struct retrainer *retrainer, struct retrain_scope scope, retrain_done *done,
		    void *context)
{
	uint64_t now_us = runtime_now_us(subnet_runtime(retrainer->setup.subnet));

	if (retrainer->batch.done) {
		done(context,
		     &(struct retrain_result){ .failure = "links are being retrained already" });
		return;
	}
	retrainer->batch = (struct batch){ done, context, scope,
					   .names = g_ptr_array_new_with_free_func(g_free),
					   .deadline_us = now_us + REST_TIMEOUT_US };
	timer_start(&retrainer->poll, 0);
}

bool retrainer_claim_link_down(struct retrainer *retrainer, const struct port *port)
{
	const struct state *state = subnet_state(retrainer->setup.subnet);

	for (unsigned i = 0; i < retrainer->batch.count; i++) {
		struct link *link = &retrainer->batch.links[i];
		const struct port *near = state_port_by_id(state, link->near);

		if (!link->was_down && (near == port || near == port->far)) {
			link->was_down = true;
			return true;
		}
	}
	return false;
}

struct retrainer *retrainer_new(const struct sweep_setup *setup, const struct sweep *full,
				const struct sweep *targeted)
{
	struct retrainer *retrainer = g_new(struct retrainer, 1);

	*retrainer = (struct retrainer){ *setup, full, targeted, .futile = port_set_new() };
	timer_init(&retrainer->review, subnet_runtime(setup->subnet), review, retrainer);
	timer_init(&retrainer->poll, subnet_runtime(setup->subnet), poll_batch, retrainer);
	return retrainer;
}

void retrainer_free(struct retrainer *retrainer)
{
	/* A master whose link goes down steps down. */
	if (retrainer->batch.done)
		finish(retrainer, retrainer->batch.is_own ? NULL : "this twin is no longer master",
		       NULL);
	timer_stop(&retrainer->review);
	g_tree_unref(retrainer->futile);
	g_free(retrainer);
}
