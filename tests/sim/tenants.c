#include "tests/sim/tenants.h"

#include "tests/sim/audit.h"

/* How long the table of an earlier version may be on its way, when it has to wait for a lease. */
#define ON_ITS_WAY_US SECONDS(2)
#define LOSS_NOTED_WITHIN_US MS(100)

/* One host in one tenant's partition. */
struct place {
	unsigned ever_asked; /* enum membership: all that any version has given it */
	enum membership wanted;
	bool is_promised;
	uint64_t asked_us;
	uint64_t request; /* the last that concerned it */
};

struct tenants {
	struct sim *sim;
	struct place *places; /* by host, then tenant */
	struct event churn;
	const struct partition_edit *next; /* NULL: one at random */
	uint64_t requests, released, granted;
	enum edit_outcome outcome;
	uint64_t answered;
};

struct request {
	struct tenants *tenants;
	struct head *head;
	struct process *process;
	uint64_t number;
};

const struct gid broadcast_mgid = { 0xff12401b00000000 | (uint64_t)(FIRST_TENANT_PKEY | PKEY_FULL)
								 << 16,
				    UINT32_MAX };

const struct group *broadcast_group(struct sim *sim)
{
	return state_group_by_mgid(masters_state(sim), broadcast_mgid);
}

static unsigned place_count(const struct tenants *tenants)
{
	return tenants->sim->hosts->all->len * TENANTS;
}

static struct sim_port *port_at(const struct tenants *tenants, unsigned place)
{
	return ((struct host *)tenants->sim->hosts->all->pdata[place / TENANTS])->port;
}

static uint16_t pkey_at(unsigned place)
{
	return FIRST_TENANT_PKEY + place % TENANTS;
}

static bool is_any_device_sick(const struct fabric *fabric)
{
	EACH_ITEM(const struct device, device, fabric->devices)
		if (device_is_sick(device))
			return true;
	return false;
}

/*
 * Two masters that cannot hear each other both say yes, and only one goes on. One that has merely
 * stalled does not count, unless a second fault has kept its successor from fencing it.
 */
static bool has_unheard_rival(struct sim *sim, const struct head *head)
{
	const struct head *other = sim_other(sim, head);
	uint64_t began_us = sim->terms[head - sim->heads].began_us;

	if (!other->process || !sim->terms[other - sim->heads].has_sm)
		return false;
	return sim->ethernet.condition != ETHERNET_UP || sim->in_touch_since_us > began_us ||
	       sim->last_lossy_us + LOSS_NOTED_WITHIN_US > began_us ||
	       other->port->info.state != PORT_ACTIVE || is_any_device_sick(sim->fabric);
}

static void on_answer(void *context, enum edit_outcome outcome, const char *why)
{
	g_autofree struct request *request = context;
	struct tenants *tenants = request->tenants;
	struct sim *sim = tenants->sim;
	bool is_heard = request->head->process == request->process;

	tenants->answered = request->number;
	tenants->outcome = is_heard ? outcome : EDIT_TRY_AGAIN;
	if (!is_heard)
		return;
	TRACE(&sim->world, TRACE_EVENTS, "%s: change %" PRIu64 ": %s", request->head->name,
	      request->number, why ? why : "granted");
	tenants->granted += !outcome;
	if (has_unheard_rival(sim, request->head))
		tenants_release_promises(sim);
	for (unsigned i = 0; i < place_count(tenants); i++)
		if (tenants->places[i].request == request->number)
			tenants->places[i].is_promised =
				!outcome && request->number > tenants->released;
}

static void note_request(struct tenants *tenants, const struct partition_edit *edit)
{
	for (unsigned i = 0; i < place_count(tenants); i++) {
		struct place *place = &tenants->places[i];
		const struct partition_member *named = NULL;

		if (pkey_at(i) != edit->pkey)
			continue;
		if (edit->members)
			EACH_MEMBER(member, edit->members)
				named = member->guid == port_at(tenants, i)->guid ? member : named;
		if (!named && edit->verb != EDIT_REPLACE && edit->verb != EDIT_DELETE)
			continue;
		place->wanted = named && !edit_only_removes(edit) ? named->membership : MEMBER_NONE;
		place->ever_asked |= place->wanted;
		place->is_promised = false;
		place->request = tenants->requests;
		place->asked_us = tenants->sim->world.now_us;
	}
}

static struct partition_edit pick_edit(struct sim *sim, GArray *members)
{
	static const enum edit_verb verbs[] = {
		EDIT_CREATE, EDIT_ADD,	  EDIT_ADD,	EDIT_ADD,
		EDIT_REMOVE, EDIT_REMOVE, EDIT_REPLACE, EDIT_DELETE
	};
	struct world *world = &sim->world;
	struct partition_edit edit = PARTITION_EDIT(.may_create = true, .members = members);

	edit.verb = verbs[random_below(world, G_N_ELEMENTS(verbs))];
	edit.pkey = FIRST_TENANT_PKEY + random_below(world, TENANTS);
	for (unsigned count = random_below(world, 4); count; count--) {
		const struct host *host = random_item(world, sim->hosts->all);
		struct partition_member member = { .guid = host->port->guid };

		member.membership = random_chance(world, 70) ? MEMBER_FULL : MEMBER_LIMITED;
		/* It moves a live key, which the watch would hold against a takeover. */
		member.index0 = !sim->watch.is_on && random_chance(world, 15);
		g_array_append_val(members, member);
	}
	return edit;
}

static void give(void *context, struct head *head, struct twin *twin)
{
	struct tenants *tenants = context;
	g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct partition_member));
	struct partition_edit edit =
		tenants->next ? *g_steal_pointer(&tenants->next) : pick_edit(tenants->sim, members);
	struct request *request = g_new(struct request, 1);

	*request = (struct request){ tenants, head, head->process, ++tenants->requests };
	TRACE(&tenants->sim->world, TRACE_EVENTS,
	      "== %s is given change %" PRIu64 ": verb %d for 0x%04x", head->name, request->number,
	      edit.verb, edit.pkey);
	note_request(tenants, &edit);
	twin_edit_partition(twin, &edit, on_answer, request);
}

static void churn(void *context)
{
	struct tenants *tenants = context;
	struct sim *sim = tenants->sim;
	struct head *head = &sim->heads[random_below(&sim->world, 2)];

	if (head_is_running(head) && head_is_master(head))
		head_call(head);
	event_start(&tenants->churn,
		    random_below(&sim->world, random_chance(&sim->world, 50) ? 500 : MS(80)));
}

void tenants_churn(struct sim *sim, bool on)
{
	if (on)
		event_start(&sim->tenants->churn, 0);
	else
		event_stop(&sim->tenants->churn);
}

void tenants_ask(struct sim *sim, struct head *head, const struct partition_edit *edit)
{
	sim->tenants->next = edit;
	head_call(head);
}

enum edit_outcome tenants_await(struct sim *sim)
{
	struct tenants *tenants = sim->tenants;
	uint64_t give_up_us = sim->world.now_us + SECONDS(10);

	while (tenants->next || tenants->answered != tenants->requests) {
		EXPECT(sim, sim->world.now_us < give_up_us);
		world_step(&sim->world);
	}
	return tenants->outcome;
}

uint64_t tenants_granted(const struct sim *sim)
{
	return sim->tenants->granted;
}

static enum membership membership_in(const struct state *state, uint16_t pkey, uint64_t guid)
{
	const struct run_time_partition *partition = state_partition(state, pkey);
	const struct partition_member *member =
		partition ? members_find(partition->view.members, guid) : NULL;

	return member ? member->membership : MEMBER_NONE;
}

void tenants_check_nothing_lost(struct sim *sim, struct head *head, const char *claim)
{
	const struct tenants *tenants = sim->tenants;

	for (unsigned i = 0; tenants->granted && i < place_count(tenants); i++) {
		const struct place *place = &tenants->places[i];
		struct sim_port *port = port_at(tenants, i);

		if (place->is_promised &&
		    place->wanted !=
			    membership_in(twin_state(head_twin(head)), pkey_at(i), port->guid))
			world_fail(&sim->world,
				   "%s %s, but lacks change %" PRIu64 ", which was granted for %s",
				   head->name, claim, place->request, port->device->name);
	}
}

void tenants_release_promises(struct sim *sim)
{
	struct tenants *tenants = sim->tenants;

	tenants->released = tenants->requests;
	for (unsigned i = 0; i < place_count(tenants); i++)
		tenants->places[i].is_promised = false;
}

static enum membership membership_of_key(uint16_t key)
{
	return key & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;
}

static enum membership membership_held(const struct sim_port *port, uint16_t pkey)
{
	unsigned held = MEMBER_NONE;

	for (unsigned slot = 0; slot < PORT_PKEYS_MAX; slot++)
		if ((port->pkeys[slot] & PKEY_BASE_MASK) == pkey)
			held |= membership_of_key(port->pkeys[slot]);
	return held;
}

/* Keys that were granted while it was away may not all fit. */
static bool is_full(const struct sim_port *port)
{
	for (unsigned slot = 0; slot < port->device->model.partition_cap; slot++)
		if (!port->pkeys[slot])
			return false;
	return true;
}

char *tenants_audit(struct sim *sim, struct head *master)
{
	const struct tenants *tenants = sim->tenants;

	for (unsigned i = 0; tenants->requests && i < place_count(tenants); i++) {
		struct sim_port *port = port_at(tenants, i);
		enum membership wanted =
			membership_in(twin_state(head_twin(master)), pkey_at(i), port->guid);

		if (!link_is_up(port) || !port_is_with(port, master->port))
			continue;

		enum membership held = membership_held(port, pkey_at(i));

		if ((held != wanted && (held || !is_full(port))) ||
		    (port->far->device->is_switch && port->far->info.enforce_inbound &&
		     membership_held(port->far, pkey_at(i)) != wanted))
			return g_strdup_printf("%s or its switch port has the wrong key for 0x%04x",
					       port->device->name, pkey_at(i));
	}
	return NULL;
}

/* NULL unless the key is a tenant's. A switch's port stands for the host that it faces. */
static const struct place *place_of(const struct tenants *tenants, const struct sim_port *port,
				    uint16_t key)
{
	static const struct place nobodys;
	unsigned tenant = (key & PKEY_BASE_MASK) - FIRST_TENANT_PKEY;

	if (tenant >= TENANTS || !tenants->requests)
		return NULL;
	for (unsigned i = tenant; i < place_count(tenants); i += TENANTS)
		if (port_at(tenants, i) == port ||
		    (port->device->is_switch && port_at(tenants, i) == port->far))
			return &tenants->places[i];
	return &nobodys;
}

static bool on_pkey_written(void *context, const struct sim_port *port, uint16_t old, uint16_t key)
{
	struct sim *sim = context;
	const struct place *gained = place_of(sim->tenants, port, key);
	const struct place *lost = place_of(sim->tenants, port, old);

	if (gained && !(gained->ever_asked & membership_of_key(key)))
		world_fail(&sim->world, "%s port %u is given 0x%04x, which no version gave it",
			   port->device->name, port->number, key);
	return lost && (!lost->is_promised || lost->wanted != membership_of_key(old) ||
			sim->world.now_us < lost->asked_us + ON_ITS_WAY_US);
}

struct tenants *tenants_new(struct sim *sim)
{
	struct tenants *tenants = g_new0(struct tenants, 1);

	tenants->sim = sim;
	tenants->places = g_new0(struct place, place_count(tenants));
	event_init(&tenants->churn, &sim->world, churn, tenants);
	sim->fabric->observer.pkey_written = on_pkey_written;
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		head->caller.context = tenants;
		head->caller.call = give;
	}
	return tenants;
}

void tenants_free(struct tenants *tenants)
{
	g_free(tenants->places);
	g_free(tenants);
}
