#include "ha/agent_alarms.h"

#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/text.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"

ALARM(mute_agent, ALARM_FABRIC,
      "Such a device keeps what it has, and cannot be configured until it answers. Reset it, and "
      "see `twinsmctl agents`.");
ALARM(refusing_agent, ALARM_FABRIC,
      "Such a device keeps what it has, and cannot be configured. Check its M_Key or reset it, and "
      "see `twinsmctl agents`.");
ALARM(slow_agent, ALARM_FABRIC,
      "Such a device takes longer to configure. Check its load and its firmware, and see "
      "`twinsmctl agents`.");
LOG_EVENT(agent_sick, LEVEL_WARNING, 12);
LOG_EVENT(agent_recovered, LEVEL_INFO, 12);

#define REVIEW_US (500 * US_PER_MS)
/* An agent that comes and goes stays in its alarm. */
#define RECOVERY_US (3 * US_PER_S)

static const struct {
	const struct alarm *alarm;
	const char *symptom;
} verdicts[] = {
	[AGENT_SLOW] = { &slow_agent, "slow answers from" },
	[AGENT_MUTE] = { &mute_agent, "no answer from" },
	[AGENT_REFUSING] = { &refusing_agent, "no Set is taken by" },
};

/* It holds no pointer into the state, which a snapshot replaces. */
struct sick_agent {
	struct port_id port;
	enum agent_state verdict;
	uint64_t seen_us;
	struct name name;
};

struct agent_alarms {
	struct runtime *runtime;
	const struct config *config;
	GTree *sick; /* struct sick_agent, by its first member */
	uint64_t next_review_us;
};

struct agent_alarms *agent_alarms_new(struct runtime *runtime, const struct config *config)
{
	struct agent_alarms *alarms = g_new(struct agent_alarms, 1);

	*alarms = (struct agent_alarms){ runtime, config, .sick = port_set_new() };
	return alarms;
}

void agent_alarms_free(struct agent_alarms *alarms)
{
	g_tree_unref(alarms->sick);
	g_free(alarms);
}

/* A suspect agent keeps the verdict that it had, if any. */
static void note_port(struct agent_alarms *alarms, const struct port *port)
{
	struct port_id id = port_id_of(port);
	struct sick_agent *agent = g_tree_lookup(alarms->sick, &id);
	bool is_judged = port->agent != AGENT_SUSPECT;

	if (!agent && !is_judged)
		return;
	if (!agent) {
		agent = g_new(struct sick_agent, 1);
		*agent = (struct sick_agent){ .port = id };
		g_tree_insert(alarms->sick, agent, agent);
	}
	agent->name = agent_name(alarms->config, port); /* its description may come late */
	agent->seen_us = runtime_now_us(alarms->runtime);
	if (is_judged && agent->verdict != port->agent) {
		agent->verdict = port->agent;
		log_emit(alarms->runtime, &agent_sick, "%s %s", verdicts[agent->verdict].symptom,
			 agent->name.text);
	}
}

static void forget_recovered(struct agent_alarms *alarms, const struct state *state)
{
	g_autoptr(GPtrArray) recovered = g_ptr_array_new();

	EACH_VALUE(struct sick_agent, agent, alarms->sick)
		if (runtime_now_us(alarms->runtime) >= agent->seen_us + RECOVERY_US)
			g_ptr_array_add(recovered, agent);
	EACH_ITEM(struct sick_agent, agent, recovered) {
		const struct port *port = state ? state_port_by_id(state, agent->port) : NULL;

		/* One that has left the fabric has not recovered. */
		if (port && (port->far || !port->number))
			log_emit(alarms->runtime, &agent_recovered, "%s is no longer %s",
				 agent->name.text, agent_state_name(agent->verdict));
		g_tree_remove(alarms->sick, agent);
	}
}

static void review_alarm(const struct agent_alarms *alarms, enum agent_state verdict)
{
	struct runtime *runtime = alarms->runtime;
	g_autoptr(GString) names = g_string_new(NULL);
	unsigned count = 0;

	EACH_VALUE(const struct sick_agent, agent, alarms->sick)
		if (agent->verdict == verdict && text_list_next(names, &count))
			g_string_append(names, agent->name.text);
	text_list_end(names, count);
	if (count)
		alarm_raise(runtime, verdicts[verdict].alarm, "%s %s", verdicts[verdict].symptom,
			    names->str);
	else
		alarm_clear(runtime, verdicts[verdict].alarm);
}

void agent_alarms_update(struct agent_alarms *alarms, const struct state *state)
{
	if (runtime_now_us(alarms->runtime) < alarms->next_review_us)
		return;
	alarms->next_review_us = runtime_now_us(alarms->runtime) + REVIEW_US;
	if (state)
		EACH_SICK_PORT(port, state)
			note_port(alarms, port);
	forget_recovered(alarms, state);
	for (enum agent_state verdict = 0; verdict < G_N_ELEMENTS(verdicts); verdict++)
		if (verdicts[verdict].alarm)
			review_alarm(alarms, verdict);
}
