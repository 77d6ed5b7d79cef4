#include "sm/survey/guard.h"

#include "sm/base/timer.h"
#include "sm/survey/port_changes.h"
#include "sm/survey/survey.h"

enum {
	NODES_PER_STEP = 512,
	CHANGES_NAMED = 8,
};

struct guard {
	struct subnet *subnet;
	struct survey *survey;
	struct port_changes *changes;
	void (*judged)(void *context);
	void *context;
	uint64_t next_guid;
	struct timer step;
	enum guard_verdict verdict;
};

static void compare_more(void *context)
{
	struct guard *guard = context;
	GTreeNode *at = g_tree_lower_bound(subnet_state(guard->subnet)->nodes, &guard->next_guid);

	for (unsigned i = 0; at; at = g_tree_node_next(at), i++) {
		const struct node *node = g_tree_node_value(at);

		if (i == NODES_PER_STEP) {
			guard->next_guid = node->record.guid;
			timer_start(&guard->step, 0);
			return;
		}
		port_changes_add(guard->changes, node);
	}
	guard->verdict = port_changes_need_force(guard->changes) ? GUARD_REFUSED : GUARD_PASSED;
	guard->judged(guard->context);
}

struct guard *guard_new(struct subnet *subnet, uint64_t twin_guid, void (*judged)(void *context),
			void *context)
{
	struct guard *guard = g_new(struct guard, 1);

	*guard = (struct guard){
		subnet,
		survey_new(subnet, SURVEY_PKEYS, compare_more, guard),
		port_changes_new(subnet_config(subnet), subnet_state(subnet),
				 subnet_own_guid(subnet), twin_guid),
		judged,
		.context = context,
	};
	timer_init(&guard->step, subnet_runtime(subnet), compare_more, guard);
	return guard;
}

void guard_free(struct guard *guard)
{
	timer_stop(&guard->step);
	port_changes_free(guard->changes);
	survey_free(guard->survey);
	g_free(guard);
}

enum guard_verdict guard_verdict(const struct guard *guard)
{
	return guard->verdict;
}

char *guard_refusal(const struct guard *guard)
{
	GString *text = g_string_new(
		"this fabric is configured already, and a first start would change it:\n");
	unsigned count = 0;

	EACH_VALUE(const struct port_change, change, port_changes_list(guard->changes)) {
		if (!port_change_needs_force(change) || ++count > CHANGES_NAMED)
			continue;

		g_autofree char *line = port_change_text(change, subnet_config(guard->subnet),
							 subnet_state(guard->subnet));

		g_string_append_printf(text, "%s\n", line);
	}
	if (count > CHANGES_NAMED)
		g_string_append_printf(text, "and %u more changes\n", count - CHANGES_NAMED);
	return g_string_free(g_string_append(text, GUARD_ADVICE), FALSE);
}
