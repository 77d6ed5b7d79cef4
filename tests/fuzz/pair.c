#include "tests/fuzz/pair.h"

static void ignore_change(G_GNUC_UNUSED void *context)
{
}

static void ignore_step(G_GNUC_UNUSED void *context, G_GNUC_UNUSED struct head *head,
			G_GNUC_UNUSED unsigned sets)
{
}

struct sim *pair_new(enum scene scene)
{
	static const struct topology tree = { SHAPE_TWO_LEVELS, .leaves = 2, .spines = 2,
					      .hosts = 2 };
	static const struct topology two_switches = { SHAPE_IRREGULAR, .leaves = 2, .spines = 1,
						      .hosts = 2 };
	const struct sim_options options = {
		.topology = scene == SCENE_ALL ? tree : two_switches,
		.settings = "link_counter_interval_s 1",
	};
	struct sim *sim = sim_new(&options, 1, g_getenv("TWINSM_TRACE") ? TRACE_EVENTS : 0);

	event_stop(&sim->periodic_check);
	sim->fabric->observer.links_changed = sim->ethernet.observer.changed = ignore_change;
	sim->heads[0].observer.stepped = sim->heads[1].observer.stepped = ignore_step;
	for (enum registration_kind kind = 0; kind < REGISTRATION_KINDS; kind++)
		host_want(sim_host(sim, 0), kind, 1 + kind % 2, true);
	return sim;
}

void pair_free(struct sim *sim)
{
	for (const struct head *head = sim->heads; head < sim->heads + 2; head++)
		require_printable(g_strdelimit(head->log->str, "\n", ' '));
	sim_free(sim);
}

bool pair_has_logged(const struct sim *sim, const char *text)
{
	return head_log_count(&sim->heads[0], text) || head_log_count(&sim->heads[1], text);
}

static void start_both(struct sim *sim)
{
	head_start(&sim->heads[0]);
	head_start(&sim->heads[1]);
}

static void pull_cable(struct sim *sim)
{
	cable_set_plugged(sim->fabric->isls->pdata[0], false);
	host_want(sim_host(sim, 1), MEMBERSHIP, 1, true);
}

static void hand_over(struct sim *sim)
{
	head_hand_over(&sim->heads[!head_is_master(&sim->heads[0])]);
	host_probe(sim_host(sim, 0));
}

static void crash_master(struct sim *sim)
{
	head_crash(&sim->heads[!head_is_master(&sim->heads[0])]);
}

static void end_scene(void *is_over)
{
	*(bool *)is_over = true;
}

void pair_play(struct sim *sim, enum scene scene, void (*between)(void *context), void *context)
{
	static const struct {
		void (*begin)(struct sim *sim);
		unsigned length_ms;
	} scenes[] = {
		[SCENE_COLD_START] = { start_both, 60 },   [SCENE_AT_REST] = { NULL, 1100 },
		[SCENE_PULLED_CABLE] = { pull_cable, 60 }, [SCENE_HANDOVER] = { hand_over, 60 },
		[SCENE_CRASH] = { crash_master, 100 },
	};

	for (enum scene next = 0; next < SCENE_ALL; next++) {
		bool is_chosen = scene == next || scene == SCENE_ALL, is_over = false;
		struct event end;

		if (!is_chosen && next != SCENE_COLD_START)
			continue;
		if (scenes[next].begin)
			scenes[next].begin(sim);
		event_init(&end, &sim->world, end_scene, &is_over);
		event_start(&end, MS(scenes[next].length_ms));
		while (!is_over) {
			if (is_chosen)
				between(context);
			world_step(&sim->world);
		}
	}
}
