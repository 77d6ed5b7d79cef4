#include "sm/model/baseline.h"
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/json_members.h"
#include "ha/peer.h"
#include "replication/codec.h"
#include "sm/discovery/dump.h"

static void answer(void *client, const char *failure)
{
	if (failure)
		control_refuse(client, "%s", failure);
	else
		control_reply(client, json_object());
}

void command_baseline_accept(struct daemon *daemon, struct control_client *client,
			     G_GNUC_UNUSED const json_t *request)
{
	baseline_accept(readers_baseline(twin_readers(daemon->twin)), answer, client);
}

struct part {
	struct state *plan;
	bool is_malformed;
};

static bool has_port(const struct state *plan, uint64_t guid, unsigned number)
{
	return baseline_node(plan, guid) && number <= baseline_node(plan, guid)->port_count;
}

static bool fits(const struct state *plan, const struct change *change)
{
	const struct baseline_link_record *link = &change->baseline_link;

	if (change->kind == RECORD_BASELINE_NODE)
		return change->baseline_node.planned &&
		       !baseline_node(plan, change->baseline_node.guid) &&
		       tree_size(plan->baseline.nodes) < BASELINE_MAX_NODES;
	return change->kind == RECORD_BASELINE_LINK && link->planned &&
	       has_port(plan, link->node_guid, link->number) &&
	       has_port(plan, link->far_guid, link->far_number) &&
	       tree_size(plan->baseline.links) < DUMP_MAX_PORTS / 2;
}

static void take_record(void *context, const struct change *change)
{
	struct part *part = context;

	if (change->removed || !fits(part->plan, change) || state_apply(part->plan, change) < 0)
		part->is_malformed = true;
}

/* The daemon may not read the operator's files, so twinsmctl sends the records, a few at a time. */
void command_baseline_load(struct daemon *daemon, struct control_client *client,
			   const json_t *request)
{
	struct baseline_watch *watch = readers_baseline(twin_readers(daemon->twin));
	struct twin_status status = daemon_status(daemon);

	if (status.peer.guid && status.feature_level < FEATURES_POLICY) {
		control_refuse(client, "the other twin's release has no baseline, and would lose "
				       "the plan in a takeover; upgrade it first");
		return;
	}

	size_t size;
	g_autofree uint8_t *bytes = g_base64_decode(member_text_or(request, "records", ""), &size);
	struct part part = { baseline_plan_for_part(watch, member_number(request, "id"),
						    member_number(request, "part")),
			     false };

	if (!part.plan) {
		control_refuse(client, "another plan or a takeover has come between; try again");
	} else if (codec_decode(bytes, size, &(struct change_sink){ take_record, &part }) < 0 ||
		   part.is_malformed || !baseline_has_plan(part.plan)) {
		baseline_plan_for_part(watch, 0, 0);
		control_refuse(client, "the plan is malformed, or has over %d nodes",
			       BASELINE_MAX_NODES);
	} else if (member_is_true(request, "is_last")) {
		baseline_load(watch, answer, client);
	} else {
		answer(client, NULL);
	}
}
