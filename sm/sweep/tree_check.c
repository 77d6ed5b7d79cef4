#include "sm/sweep/tree_check.h"

#include "sm/base/timer.h"
#include "sm/plan/routing/input.h"
#include "sm/plan/routing/routing.h"

/* A check copies all tables, and joins may ask for one after another. */
#define PAUSE_US_PER_KIB 250
#define MIN_PAUSE_US (10 * US_PER_MS)

struct check_job {
	struct job job;
	struct tree_check *check; /* NULL once nobody wants the result */
	struct route_plan *plan;
};

struct tree_check {
	struct subnet *subnet;
	void (*checked)(void *context, const char *loop);
	void *context;
	struct timer step;
	struct route_input *input;
	struct check_job *job;
	bool is_wanted;
};

static void judge(struct job *job)
{
	struct route_plan *plan = ((struct check_job *)job)->plan;

	if (!plan->switch_count)
		return;
	route_plan_sort(plan);
	route_judge_trees(plan);
}

static void on_judged(struct job *finished)
{
	g_autofree struct check_job *job = (struct check_job *)finished;
	struct tree_check *check = job->check;

	if (check) {
		check->job = NULL;
		timer_start(&check->step,
			    MIN_PAUSE_US + job->plan->table_bytes / 1024 * PAUSE_US_PER_KIB);
		check->checked(check->context, job->plan->flaw);
	}
	route_plan_free(job->plan);
}

static void step(void *context)
{
	struct tree_check *check = context;
	struct subnet *subnet = check->subnet;

	if (!check->input && !check->is_wanted)
		return;
	if (!check->input) {
		check->is_wanted = false;
		check->input = route_input_new(subnet_config(subnet), subnet_state(subnet),
					       subnet_own_port(subnet), ROUTE_JUDGE_TREES);
	}
	if (!route_input_read_more(check->input)) {
		timer_start(&check->step, 0);
		return;
	}
	check->job = g_new(struct check_job, 1);
	*check->job = (struct check_job){ { judge, on_judged },
					  check,
					  route_input_end(g_steal_pointer(&check->input)) };
	runtime_start_job(subnet_runtime(subnet), &check->job->job);
}

void tree_check_request(struct tree_check *check)
{
	check->is_wanted = true;
	if (!check->job && !timer_is_running(&check->step))
		timer_start(&check->step, 0);
}

struct tree_check *tree_check_new(struct subnet *subnet,
				  void (*checked)(void *context, const char *loop), void *context)
{
	struct tree_check *check = g_new(struct tree_check, 1);

	*check = (struct tree_check){ subnet, checked, .context = context };
	timer_init(&check->step, subnet_runtime(subnet), step, check);
	return check;
}

void tree_check_free(struct tree_check *check)
{
	timer_stop(&check->step);
	if (check->input)
		route_plan_free(route_input_end(check->input));
	if (check->job)
		check->job->check = NULL;
	g_free(check);
}
