/* Plays many seeds of random faults, and counts what they did. */
#include "tests/sim/campaign_seed.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	JOBS_MAX = 256,
	REPLAY_EVERY = 64,
	SEED_CPU_MAX_S = 60,
};

/* Shared with the workers, so that one that dies leaves its seed behind. */
struct board {
	atomic_uint_fast64_t next_seed;
	uint64_t end_seed;
	struct worker {
		pid_t pid;
		uint64_t seed;
	} workers[JOBS_MAX];
	struct tally tallies[JOBS_MAX];
};

static void play(uint64_t seed, unsigned trace_level, struct tally *tally)
{
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = SEED_CPU_MAX_S }, NULL);

	uint64_t history = campaign_play_seed(seed, trace_level, tally);

	if (seed % REPLAY_EVERY == 0 &&
	    history != campaign_play_seed(seed, 0, &(struct tally){ 0 }))
		world_fail(&(struct world){ .seed = seed }, "it does not replay exactly");
}

static void start_worker(struct board *board, unsigned index, unsigned trace_level)
{
	struct worker *worker = &board->workers[index];

	fflush(stdout);

	pid_t pid = fork();

	if (pid < 0)
		g_error("cannot fork");
	if (pid) {
		worker->pid = pid;
		return;
	}
	for (uint64_t seed; (seed = board->next_seed++) < board->end_seed;) {
		worker->seed = seed;
		play(seed, trace_level, &board->tallies[index]);
	}
	exit(EXIT_SUCCESS);
}

/* Returns how many seeds failed. */
static unsigned run(struct board *board, unsigned jobs, unsigned trace_level, unsigned failures_max)
{
	unsigned failures = 0;
	int status;

	for (unsigned i = 0; i < jobs; i++)
		start_worker(board, i, trace_level);
	for (pid_t pid; (pid = wait(&status)) > 0;) {
		for (unsigned i = 0; status && i < jobs; i++) {
			if (board->workers[i].pid != pid)
				continue;
			printf("FAIL: replay with --seed %" PRIu64 " --trace 1\n",
			       board->workers[i].seed);
			if (++failures < failures_max)
				start_worker(board, i, trace_level);
			else
				board->end_seed = MIN(board->end_seed, board->next_seed);
		}
	}
	return failures;
}

static void add_tally(struct tally *sum, const struct tally *part)
{
	struct tally before = *sum;

	for (size_t i = 0; i < sizeof *sum / sizeof(uint64_t); i++)
		((uint64_t *)sum)[i] += ((const uint64_t *)part)[i];
	for (unsigned i = 0; i < FAULT_KINDS_MAX; i++)
		sum->longest_outage_us[i] =
			MAX(before.longest_outage_us[i], part->longest_outage_us[i]);
}

static void print_tally(const struct tally *tally)
{
	printf("%-32s %9s %9s %s\n", "fault", "in storms", "alone", "longest outage alone");
	for (unsigned i = 0; faults[i].name; i++) {
		printf("%-32s %9" PRIu64, faults[i].name, tally->in_storms[i]);
		if (tally->alone[i])
			printf(" %9" PRIu64 " %6" PRIu64 " ms", tally->alone[i],
			       tally->longest_outage_us[i] / US_PER_MS);
		printf("\n");
	}
	printf("\n%-32s %9s %9s\n", "takeover", "quiet", "not quiet");
	for (enum takeover_cause cause = TAKEOVER_ELECTION; cause <= TAKEOVER_FOREIGN; cause++)
		printf("%-32s %9" PRIu64 " %9" PRIu64 "\n", takeover_cause_name(cause),
		       tally->takeovers[cause][true], tally->takeovers[cause][false]);
	printf("\nseeds with master_sm_lid: %" PRIu64 "; with drifting clocks: %" PRIu64
	       "; with a check of promise 6: %" PRIu64 "\n",
	       tally->with_moving_lid, tally->with_drift, tally->with_sick_devices);
	printf("MADs lost: %" PRIu64 "; late: %" PRIu64 "; repeated: %" PRIu64 "\n", tally->lost,
	       tally->late, tally->repeated);
	printf("partition changes granted: %" PRIu64 "\n", tally->partition_changes);
	printf("failed disk writes: %" PRIu64 "; acknowledgements to hosts: %" PRIu64
	       "; simulated seconds: %" PRIu64 "\n",
	       tally->disk_failures, tally->acknowledgements, tally->simulated_us / US_PER_S);
}

int main(int argc, char **argv)
{
	gint64 first = 1, count = 0;
	int jobs = MIN(g_get_num_processors(), JOBS_MAX), trace_level = 0, failures_max = 1;
	const GOptionEntry entries[] = {
		{ "seed", 0, 0, G_OPTION_ARG_INT64, &first, "The first seed (1)", "N" },
		{ "seeds", 0, 0, G_OPTION_ARG_INT64, &count, "How many to play (1)", "N" },
		{ "jobs", 0, 0, G_OPTION_ARG_INT, &jobs, "Processes (one a core)", "N" },
		{ "failures", 0, 0, G_OPTION_ARG_INT, &failures_max, "Stop after so many (1)",
		  "N" },
		{ "trace", 0, 0, G_OPTION_ARG_INT, &trace_level,
		  "1: faults and logs; 2: every write; 3: every packet", "LEVEL" },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) error = NULL;

	g_option_context_add_main_entries(context, entries, NULL);
	if (!g_option_context_parse(context, &argc, &argv, &error) || argc > 1 || first < 0 ||
	    count < 0 || jobs < 1 || jobs > JOBS_MAX) {
		fprintf(stderr, "%s\n", error ? error->message : "Bad arguments: see --help.");
		return EXIT_FAILURE;
	}

	struct board *board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct tally tally = { 0 };

	if (board == MAP_FAILED)
		g_error("cannot map shared memory");
	board->next_seed = first;
	board->end_seed = (uint64_t)first + MAX(count, 1);
	jobs = MIN(jobs, MAX(count, 1));

	unsigned failures = run(board, jobs, trace_level, failures_max);

	for (int i = 0; i < jobs; i++)
		add_tally(&tally, &board->tallies[i]);
	if (count && !failures)
		print_tally(&tally);
	printf("%" PRIu64 " seeds played, %u failed\n", board->end_seed - first, failures);
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
