/*
 * Events are kept once, in a ring. Each port that they concern reads the ring at its own pace, and
 * the ports take turns at the window, so one that is slow or dead holds up only itself.
 */
#include "sm/sa/reports.h"

#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/fabric/mad_client.h"
#include "sm/model/names.h"
#include "sm/sa/access.h"

enum {
	MAX_EVENTS = 65536,
	WINDOW = 256,
	/* Of the window, for one port. Newer kernels send only 16 Reports at a time. */
	SHARE_IF_ANSWERING = 8,
	SHARE_OTHERWISE = 2,
	STEPS_PER_SLICE = 64,
	MAX_TIMEOUT_MS = 1000,
	MUTE_TIMEOUT_MS = 1,
	PRODUCER_CLASS_MANAGER = 4,
	NOTICE_GID_OFFSET = 6,
};

COUNTER(sa_reports, "Reports sent to subscribers, repeats included.");
LOG_EVENT(sa_report_unanswered, LEVEL_WARNING, 2);
LOG_EVENT(sa_events_dropped, LEVEL_WARNING, 1);

/* A port that has at least one subscription with this trap number. */
struct interest {
	uint16_t trap;
	uint64_t guid;
};

struct event {
	struct report report;
	/* Who may hear of it: the members of a group's partition, or those who see a port. */
	uint16_t group_pkey, subject_lid;
	uint64_t subject_guid;
	struct interest next; /* those who named the trap are told first, then those who want any */
};

/* A subscribed port's place in the ring. It lasts as long as the SA. */
struct listener {
	uint64_t guid;
	uint64_t next_event, end_event; /* the serials that it has yet to read */
	GQueue unsent;			/* deliveries of one event, one for each subscription */
	unsigned in_flight;
	bool is_answering, awaits_turn;
};

struct delivery {
	struct mad_request mad;
	struct listener *listener;
	struct subscription_record subscription;
	struct report report;
};

struct reports {
	struct sa *sa;
	GTree *interests;
	GArray *events; /* the ring, which is emptied when nobody is behind */
	/* Serials: of the ring's first slot, the first event not offered to all, and the next. */
	uint64_t base, offered, posted;
	GHashTable *listeners; /* by port GUID */
	GQueue turns;	       /* of listeners */
	struct mad_client client;
	struct timer slice;
};

static int compare_interests(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct interest *left = a, *right = b;

	if (left->trap != right->trap)
		return left->trap - right->trap;
	return (left->guid > right->guid) - (left->guid < right->guid);
}

void reports_note_subscription(struct reports *reports, const struct subscription_record *changed)
{
	struct interest interest = { changed->info.trap_number, changed->guid };
	const struct endport *endport = state_endport(reports->sa->state, changed->guid);

	if (endport_subscribes_to(endport, interest.trap))
		g_tree_insert(reports->interests, g_memdup2(&interest, sizeof interest), NULL);
	else
		g_tree_remove(reports->interests, &interest);
}

static bool is_secret(const struct notice *notice)
{
	return notice->is_generic && trap_is_secret(notice->trap_number);
}

/* Finds the event's next subscriber, and leaves it in event->next. */
static bool find_interest(const struct reports *reports, struct event *event)
{
	GTreeNode *node = g_tree_lower_bound(reports->interests, &event->next);
	const struct interest *found = node ? g_tree_node_key(node) : NULL;

	if (found && found->trap == event->next.trap) {
		event->next = *found;
		return true;
	}
	if (event->next.trap == INFORM_ANY || is_secret(&event->report.notice))
		return false;
	event->next = (struct interest){ INFORM_ANY, 0 };
	return find_interest(reports, event);
}

static void queue_for_turn(struct reports *reports, struct listener *listener)
{
	unsigned share = listener->is_answering ? SHARE_IF_ANSWERING : SHARE_OTHERWISE;

	if (listener->awaits_turn || listener->in_flight >= share ||
	    (!listener->unsent.length && listener->next_event == listener->end_event))
		return;
	listener->awaits_turn = true;
	g_queue_push_tail(&reports->turns, listener);
}

static void finish(struct reports *reports, struct delivery *delivery, bool answered)
{
	struct listener *listener = delivery->listener;

	g_free(delivery);
	listener->in_flight--;
	listener->is_answering = answered;
	queue_for_turn(reports, listener);
	timer_start_within(&reports->slice, 0);
}

static struct mad_address address_of(const struct sa *sa, const struct endport *subscriber,
				     const struct subscription_record *subscription)
{
	const struct endport *self = state_endport(sa->state, sa->state->subnet.master_guid);
	struct mad_address address = gsi_address(self, state_lid_of(sa->state, subscriber),
						 subscription->sl, subscription->pkey);

	address.qpn = subscription->info.qpn;
	if (subscription->needs_grh) {
		address.has_grh = true;
		address.gid = sa_gid(sa, subscription->gid_guid);
		address.hop_limit = 1;
	}
	return address;
}

static uint32_t timeout_ms(const struct sa *sa, const struct inform_info *info)
{
	uint64_t asked_ms = (UINT64_C(4096) << MIN(info->response_time, 31)) / 1000000;

	return MAX(MIN(asked_ms, MAX_TIMEOUT_MS), sa->config->transaction_timeout);
}

static void send_report(struct reports *reports, struct delivery *delivery)
{
	struct sa *sa = reports->sa;
	const struct subscription_record *subscription = &delivery->subscription;
	const struct endport *subscriber = state_endport_by_gid(sa->state, subscription->guid);

	if (!subscriber) {
		finish(reports, delivery, false);
		return;
	}

	const struct sa_header header = { .mad = { MAD_BASE_VERSION, CLASS_SA, SA_CLASS_VERSION,
						   METHOD_REPORT, .attribute = SA_NOTICE } };
	const struct mad_address address = address_of(sa, subscriber, subscription);
	uint8_t bytes[MAD_SIZE] = { 0 };

	wire_encode(&sa_header_layout, &header, bytes);
	wire_encode(&report_layout, &delivery->report, bytes + SA_HEADER_SIZE);
	delivery->mad.timeout_ms = timeout_ms(sa, &subscription->info);
	delivery->mad.retries = sa->config->transaction_retries;
	/* The host may still be listening, but is not waited for. */
	if (subscriber->port && subscriber->port->agent == AGENT_MUTE) {
		delivery->mad.timeout_ms = MUTE_TIMEOUT_MS;
		delivery->mad.retries = 0;
	}
	if (barrier_may_send(sa->barrier, SEND_REPLY)) {
		counter_add(sa->runtime, &sa_reports, 1);
		mad_client_send(&reports->client, &delivery->mad, &address, bytes);
	} else {
		mad_client_skip(&reports->client, &delivery->mad, bytes);
	}
}

static void on_timeout(void *context, struct mad_request *request, bool may_retry)
{
	struct reports *reports = context;
	const struct sa *sa = reports->sa;
	struct delivery *delivery = (struct delivery *)request;
	uint64_t guid = delivery->subscription.guid;

	if (may_retry) {
		send_report(reports, delivery);
		return;
	}
	if (state_endport_by_gid(sa->state, guid))
		log_emit(sa->runtime, &sa_report_unanswered,
			 "%s did not answer a Report of trap %u",
			 guid_name(sa->config, sa->state, guid).text,
			 delivery->report.notice.trap_number);
	finish(reports, delivery, false);
}

void reports_acknowledge(struct reports *reports, const struct mad_header *header,
			 uint16_t from_lid)
{
	struct delivery *delivery = (struct delivery *)mad_client_match(&reports->client, header);
	const struct endport *sender = state_endport_by_lid(reports->sa->state, from_lid);

	if (!delivery || !sender || sender->record.guid != delivery->subscription.guid)
		return;
	mad_client_remove(&reports->client, &delivery->mad);
	finish(reports, delivery, true);
}

static bool lid_is_covered(const struct inform_info *info, uint16_t lid)
{
	return lid && lid >= info->lid_first && lid <= MAX(info->lid_first, info->lid_last);
}

/* A subscription may name the issuer of a trap, or the port that the trap is about. */
static bool covers_source(const struct sa *sa, const struct inform_info *info,
			  const struct event *event)
{
	if (gid_is_zero(info->gid))
		return info->lid_first == INFORM_ANY || lid_is_covered(info, event->subject_lid) ||
		       lid_is_covered(info, event->report.notice.issuer_lid);

	const struct alias_record *alias = state_alias(sa->state, info->gid.guid);
	uint64_t guid = alias ? alias->guid : info->gid.guid;

	return guid == event->subject_guid || guid == event->report.issuer_gid.guid;
}

static bool covers(const struct sa *sa, const struct inform_info *info, const struct event *event)
{
	const struct notice *notice = &event->report.notice;

	return (info->trap_number == notice->trap_number ||
		(info->trap_number == INFORM_ANY && !is_secret(notice))) &&
	       !info->is_generic == !notice->is_generic &&
	       (info->type == INFORM_ANY || info->type == notice->type) &&
	       (info->producer_type == INFORM_ANY_PRODUCER ||
		info->producer_type == notice->producer_type) &&
	       covers_source(sa, info, event);
}

static bool may_hear(const struct sa *sa, const struct endport *subscriber,
		     const struct event *event)
{
	if (event->group_pkey)
		return access_is_member(subscriber, event->group_pkey);

	const struct endport *subject = state_endport(sa->state, event->subject_guid);

	return subject && access_sees(subscriber, subject);
}

static struct event *event_at(const struct reports *reports, uint64_t serial)
{
	return &g_array_index(reports->events, struct event, (serial - reports->base) % MAX_EVENTS);
}

static void read_event(struct reports *reports, struct listener *listener)
{
	const struct sa *sa = reports->sa;
	const struct endport *subscriber = state_endport_by_gid(sa->state, listener->guid);
	uint64_t oldest = reports->posted - reports->events->len;

	if (listener->next_event < oldest) {
		log_emit(sa->runtime, &sa_events_dropped,
			 "%s is %d events behind, and is not told of the oldest",
			 guid_name(sa->config, sa->state, listener->guid).text, MAX_EVENTS);
		listener->next_event = MIN(oldest, listener->end_event);
		return;
	}

	const struct event *event = event_at(reports, listener->next_event++);

	if (!subscriber || !may_hear(sa, subscriber, event))
		return;
	EACH_VALUE(const struct subscription_record, subscription, subscriber->subscriptions) {
		if (!covers(sa, &subscription->info, event))
			continue;

		struct delivery delivery = { .mad.keeps_tid = true,
					     .listener = listener,
					     .subscription = *subscription,
					     .report = event->report };

		g_queue_push_tail(&listener->unsent, g_memdup2(&delivery, sizeof delivery));
	}
}

/* Sends the next port's next Report. Returns false if none waits, or the window is full. */
static bool give_turn(struct reports *reports)
{
	if (!reports->turns.length || reports->client.outstanding.length == WINDOW)
		return false;

	struct listener *listener = g_queue_pop_head(&reports->turns);

	if (!listener->unsent.length)
		read_event(reports, listener);
	if (listener->unsent.length) {
		listener->in_flight++;
		send_report(reports, g_queue_pop_head(&listener->unsent));
	}
	listener->awaits_turn = false;
	queue_for_turn(reports, listener);
	return true;
}

/* A port that names the trap and also wants any is offered the event twice, and reads it once. */
static void offer_to(struct reports *reports, uint64_t guid)
{
	struct listener *listener = g_hash_table_lookup(reports->listeners, &guid);

	if (!listener) {
		listener = g_new0(struct listener, 1);
		listener->guid = guid;
		g_hash_table_insert(reports->listeners, &listener->guid, listener);
	}
	if (listener->next_event == listener->end_event)
		listener->next_event = MAX(listener->next_event, reports->offered);
	listener->end_event = reports->offered + 1;
	queue_for_turn(reports, listener);
}

/* Returns whether there was an event to offer. */
static bool offer_next(struct reports *reports)
{
	if (reports->offered == reports->posted)
		return false;

	struct event *event = event_at(reports, reports->offered);

	if (find_interest(reports, event)) {
		offer_to(reports, event->next.guid);
		/* No port has the GUID after which this would wrap. */
		if (++event->next.guid)
			return true;
	}
	reports->offered++;
	return true;
}

static void run_slice(void *context)
{
	struct reports *reports = context;
	bool is_busy = true;

	for (unsigned done = 0; is_busy && done < STEPS_PER_SLICE; done++) {
		is_busy = offer_next(reports);
		is_busy |= give_turn(reports);
	}
	if (is_busy) {
		timer_start(&reports->slice, 0);
	} else if (!reports->client.outstanding.length) {
		g_array_set_size(reports->events, 0);
		reports->base = reports->posted;
	}
}

static void post(struct reports *reports, struct event *event)
{
	event->next = (struct interest){ event->report.notice.trap_number, 0 };
	if (!find_interest(reports, event))
		return;
	if (reports->posted - reports->offered == MAX_EVENTS) {
		log_emit(reports->sa->runtime, &sa_events_dropped,
			 "subscribers are %d events behind, and are not told of trap %u",
			 MAX_EVENTS, event->report.notice.trap_number);
		return;
	}
	g_array_set_size(reports->events, MIN(reports->events->len + 1, MAX_EVENTS));
	*event_at(reports, reports->posted++) = *event;
	timer_start_within(&reports->slice, 0);
}

static struct report own_report(const struct sa *sa, enum trap_number trap, struct gid gid)
{
	const struct subnet_record *subnet = &sa->state->subnet;
	struct report report = { { true, NOTICE_SUBNET_MANAGEMENT, PRODUCER_CLASS_MANAGER, trap,
				   .issuer_lid = subnet->sm_lid },
				 sa_gid(sa, subnet->master_guid) };

	wire_encode(&gid_layout, &gid, report.notice.details + NOTICE_GID_OFFSET);
	return report;
}

void reports_announce_group(struct reports *reports, enum trap_number trap,
			    const struct sa_member_record *group)
{
	post(reports, &(struct event){ own_report(reports->sa, trap, group->mgid),
				       .group_pkey = group->pkey });
}

void sa_announce_port(struct sa *sa, enum trap_number trap, const struct endport *endport)
{
	post(sa->reports, &(struct event){ own_report(sa, trap, sa_gid(sa, endport->record.guid)),
					   .subject_lid = state_lid_of(sa->state, endport),
					   .subject_guid = endport->record.guid });
}

void sa_forward_trap(struct sa *sa, const struct notice *notice, const struct endport *issuer)
{
	post(sa->reports, &(struct event){ { *notice, sa_gid(sa, issuer->record.guid) },
					   .subject_guid = issuer->record.guid });
}

static void listener_free(void *item)
{
	g_queue_clear_full(&((struct listener *)item)->unsent, g_free);
	g_free(item);
}

struct reports *reports_new(struct sa *sa)
{
	struct reports *reports = g_new0(struct reports, 1);

	reports->sa = sa;
	reports->interests = g_tree_new_full(compare_interests, NULL, g_free, NULL);
	reports->events = g_array_new(FALSE, FALSE, sizeof(struct event));
	reports->listeners = guid_table_new(listener_free);
	mad_client_init(&reports->client, sa->runtime, on_timeout, reports);
	timer_init(&reports->slice, sa->runtime, run_slice, reports);
	EACH_ENDPORT(endport, sa->state)
		EACH_VALUE(const struct subscription_record, subscription, endport->subscriptions)
			reports_note_subscription(reports, subscription);
	return reports;
}

void reports_free(struct reports *reports)
{
	timer_stop(&reports->slice);
	mad_client_clear(&reports->client);
	g_queue_clear(&reports->turns);
	g_hash_table_unref(reports->listeners);
	g_array_unref(reports->events);
	g_tree_unref(reports->interests);
	g_free(reports);
}
