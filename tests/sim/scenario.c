#include "tests/sim/scenario.h"

#include "sm/sm.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct choices {
	char *only;
	char **skipped;
	gint64 seed;
	int seeds, trace_level;
};

struct head *busy_master(struct sim *sim)
{
	sim_bring_up(sim);
	sim_let_routes_even_out(sim);
	sim_watch(sim);
	sim_churn(sim, true);
	sim_run(sim, random_between(&sim->world, MS(100), MS(200)));
	return sim_master(sim);
}

void register_service(struct sim *sim, struct host *host, uint64_t within_us)
{
	const struct registration *service = host_want(host, SERVICE, 9, true);

	AWAIT(sim, service->state == HELD, within_us);
}

static bool passes(const struct scenario *scenario, uint64_t seed, unsigned trace_level)
{
	int status;

	fflush(stdout);

	pid_t child = fork();

	if (!child) {
		struct sim *sim = sim_new(&scenario->options, seed, trace_level);

		scenario->play(sim);
		sim_free(sim);
		exit(EXIT_SUCCESS);
	}
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static bool is_chosen(const char *name, const struct choices *choices)
{
	for (char **pattern = choices->skipped; pattern && *pattern; pattern++)
		if (g_pattern_match_simple(*pattern, name))
			return false;
	return !choices->only || g_pattern_match_simple(choices->only, name);
}

static void play(const struct scenario *scenario, const struct choices *choices, unsigned *played,
		 unsigned *failed)
{
	g_autofree char *name =
		g_strconcat(scenario->name, scenario->options.moves_lid ? "/lid" : "", NULL);
	uint64_t first = choices->seed < 0 ? 1 : choices->seed;

	if (!is_chosen(name, choices))
		return;
	++*played;
	for (uint64_t seed = first; seed < first + (choices->seed < 0 ? choices->seeds : 1);
	     seed++) {
		if (!passes(scenario, seed, choices->trace_level)) {
			printf("FAIL %s: replay with --only %s --seed %" PRIu64 " --trace 1\n",
			       name, name, seed);
			++*failed;
			return;
		}
	}
	printf("ok   %s\n", name);
}

int scenarios_main(int argc, char **argv, const struct scenario *scenarios, size_t count)
{
	struct choices choices = { .seed = -1, .seeds = 5 };
	const GOptionEntry entries[] = {
		{ "only", 0, 0, G_OPTION_ARG_STRING, &choices.only, "Play those that match",
		  "GLOB" },
		{ "skip", 0, 0, G_OPTION_ARG_STRING_ARRAY, &choices.skipped,
		  "Leave out those that match", "GLOB" },
		{ "seed", 0, 0, G_OPTION_ARG_INT64, &choices.seed, "Play this seed alone", "N" },
		{ "seeds", 0, 0, G_OPTION_ARG_INT, &choices.seeds, "Play seeds 1 to N", "N" },
		{ "trace", 0, 0, G_OPTION_ARG_INT, &choices.trace_level,
		  "1: faults and logs; 2: every write; 3: every packet", "LEVEL" },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) error = NULL;
	unsigned played = 0, failed = 0;

	g_option_context_add_main_entries(context, entries, NULL);
	if (!g_option_context_parse(context, &argc, &argv, &error)) {
		fprintf(stderr, "%s\n", error->message);
		return EXIT_FAILURE;
	}
	for (size_t i = 0; i < count; i++) {
		struct scenario scenario = scenarios[i];

		play(&scenario, &choices, &played, &failed);
		scenario.options.moves_lid = true;
		if (scenario.both_ways)
			play(&scenario, &choices, &played, &failed);
	}
	printf("%u of %u scenarios passed\n", played - failed, played);
	g_free(choices.only);
	g_strfreev(choices.skipped);
	return played && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}

void await_reload(struct sim *sim)
{
	sim_run(sim, SECONDS(1));
	sim_settle(sim);
}

void crash_quietly(struct sim *sim)
{
	sim_watch(sim);
	sim_run(sim, MS(100));
	head_crash(sim_master(sim));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

void sweep_fully(struct sim *sim)
{
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_AUDIT, "the scenario asks");
}

void expect_no_cable_blamed(struct sim *sim)
{
	for (const struct head *head = sim->heads; head < sim->heads + 2; head++)
		EXPECT(sim, !head_log_count(head, "bad_link"));
}
