#include "sm/sa/leases.h"

#include "sm/base/counter.h"
#include "sm/base/timer.h"

enum {
	LEASES_PER_SLICE = 256,
	MIN_CHECKPOINT_S = 10,
	CHECKPOINT_SHARE = 16, /* of what is left: the most that a takeover adds to a long lease */
};

COUNTER(sa_services_expired, "Services removed because their lease ran out.");

struct leases {
	struct runtime *runtime;
	struct state *state;
	GHashTable *by_service; /* struct lease, by its first member */
	GSequence *by_due;
	struct timer timer;
};

struct lease {
	struct service_record service;
	uint64_t expires_us, due_us;
	GSequenceIter *place;
};

static guint hash_service(const void *key)
{
	const struct service_record *service = key;

	return (guint)mix64(mix64(service->gid_guid ^ service->pkey) ^ service->id);
}

static int compare_due(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct lease *left = a, *right = b;

	return (left->due_us > right->due_us) - (left->due_us < right->due_us);
}

static void lease_free(void *item)
{
	g_sequence_remove(((struct lease *)item)->place);
	g_free(item);
}

static void schedule(struct leases *leases, struct lease *lease, uint64_t now_us)
{
	uint64_t left_us = lease->expires_us - now_us;
	uint64_t delay_us =
		MIN(left_us, MAX(left_us / CHECKPOINT_SHARE, MIN_CHECKPOINT_S * US_PER_S));

	g_clear_pointer(&lease->place, g_sequence_remove);
	lease->due_us = now_us + delay_us;
	lease->place = g_sequence_insert_sorted(leases->by_due, lease, compare_due, NULL);
	timer_start_within(&leases->timer, delay_us);
}

static void update_lease(struct leases *leases, struct lease *lease, uint64_t now_us)
{
	const struct endport *endport = state_endport(leases->state, lease->service.guid);
	struct service_record service = lease->service;

	if (now_us >= lease->expires_us) {
		leases_forget(leases, &service);
		counter_add(leases->runtime, &sa_services_expired, 1);
		state_remove_service(leases->state, &service);
		return;
	}

	const struct service_record *stored = endport_service(endport, &service);

	if (stored)
		service = *stored;
	service.attribute.lease_s = DIV_ROUND_UP(lease->expires_us - now_us, US_PER_S);
	state_put_service(leases->state, &service);
	schedule(leases, lease, now_us);
}

static void update_due(void *context)
{
	struct leases *leases = context;
	uint64_t now_us = runtime_now_us(leases->runtime);

	for (unsigned done = 0; !g_sequence_is_empty(leases->by_due); done++) {
		struct lease *lease = g_sequence_get(g_sequence_get_begin_iter(leases->by_due));

		if (lease->due_us > now_us || done == LEASES_PER_SLICE) {
			timer_start(&leases->timer, MAX(lease->due_us, now_us) - now_us);
			return;
		}
		update_lease(leases, lease, now_us);
	}
}

void leases_forget(struct leases *leases, const struct service_record *service)
{
	g_hash_table_remove(leases->by_service, service);
}

void leases_renew(struct leases *leases, const struct service_record *service)
{
	leases_forget(leases, service);
	if (service->attribute.lease_s == SERVICE_LEASE_FOREVER)
		return;

	uint64_t now_us = runtime_now_us(leases->runtime);
	struct lease *lease = g_new0(struct lease, 1);

	lease->service = *service;
	lease->expires_us = now_us + service->attribute.lease_s * US_PER_S;
	schedule(leases, lease, now_us);
	g_hash_table_add(leases->by_service, lease);
}

struct leases *leases_new(struct runtime *runtime, struct state *state)
{
	struct leases *leases = g_new0(struct leases, 1);

	leases->runtime = runtime;
	leases->state = state;
	leases->by_service = g_hash_table_new_full(hash_service, same_service, lease_free, NULL);
	leases->by_due = g_sequence_new(NULL);
	timer_init(&leases->timer, runtime, update_due, leases);
	EACH_ENDPORT(endport, state)
		EACH_VALUE(const struct service_record, service, endport->services)
			leases_renew(leases, service);
	return leases;
}

void leases_free(struct leases *leases)
{
	timer_stop(&leases->timer);
	g_hash_table_unref(leases->by_service);
	g_sequence_free(leases->by_due);
	g_free(leases);
}
