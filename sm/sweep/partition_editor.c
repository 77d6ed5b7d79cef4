#include "sm/sweep/partition_editor.h"

#include "sm/base/timer.h"

enum {
	WAITING_MAX = 256,
	PORTS_PER_STEP = 1024,
};

struct waiting_edit {
	struct partition_editor *editor;
	GArray *guids; /* of the ports whose keys it has changed */
	bool changes_groups;
	struct commit_wait commit;
	edit_done *done;
	void *context;
};

struct partition_editor {
	struct subnet *subnet;
	struct port_writer *writer;
	void (*groups_changed)(void *context);
	void *context;
	GQueue waiting;
	GArray *to_write; /* GUIDs */
	struct timer slice;
};

static void write_some(void *context)
{
	struct partition_editor *editor = context;
	unsigned count = MIN(editor->to_write->len, PORTS_PER_STEP);

	for (unsigned i = 0; i < count; i++) {
		const struct port *port = state_port_by_guid(
			subnet_state(editor->subnet), g_array_index(editor->to_write, uint64_t, i));

		if (port && port->endport)
			port_writer_request_pkeys(editor->writer, port);
	}
	g_array_remove_range(editor->to_write, 0, count);
	if (editor->to_write->len)
		timer_start(&editor->slice, 0);
}

static void finish(struct waiting_edit *edit, enum edit_outcome outcome, const char *why)
{
	g_queue_remove(&edit->editor->waiting, edit);
	barrier_cancel(subnet_barrier(edit->editor->subnet), &edit->commit);
	edit->done(edit->context, outcome, why);
	g_array_unref(edit->guids);
	g_free(edit);
}

static void on_committed(void *context)
{
	struct waiting_edit *edit = context;
	struct partition_editor *editor = edit->editor;

	g_array_append_vals(editor->to_write, edit->guids->data, edit->guids->len);
	if (editor->to_write->len)
		timer_start_within(&editor->slice, 0);
	finish(edit, EDIT_GRANTED, NULL);
}

static void note_change(void *context, const struct change *change)
{
	struct waiting_edit *edit = context;

	edit->changes_groups |= change->kind == RECORD_PARTITION;
	if (change->kind == RECORD_PARTITION_MEMBER)
		g_array_append_val(edit->guids, change->partition_member.guid);
}

void partition_editor_edit(struct partition_editor *editor, const struct partition_edit *edit,
			   edit_done *done, void *context)
{
	struct subnet *subnet = editor->subnet;
	struct state *state = subnet_state(subnet);

	if (editor->waiting.length >= WAITING_MAX) {
		done(context, EDIT_TRY_AGAIN, "too many changes are waiting for the standby");
		return;
	}

	struct waiting_edit *waiting = g_new(struct waiting_edit, 1);
	struct change_sink observer = { note_change, waiting };
	g_autofree char *why = NULL;

	*waiting = (struct waiting_edit){ editor, g_array_new(FALSE, FALSE, sizeof(uint64_t)),
					  .done = done, .context = context };
	g_queue_push_tail(&editor->waiting, waiting);
	state_observe(state, &observer);

	enum edit_outcome outcome = partition_edit_apply(subnet_config(subnet), state, edit, &why);

	state_unobserve(state, &observer);
	if (waiting->changes_groups)
		editor->groups_changed(editor->context);
	/* A retry that has changed nothing waits too: the first try may not be committed yet. */
	if (outcome)
		finish(waiting, outcome, why);
	else
		barrier_wait(subnet_barrier(subnet), &waiting->commit, state->serial, on_committed,
			     waiting);
}

bool partition_editor_is_idle(const struct partition_editor *editor)
{
	return !editor->waiting.length;
}

struct partition_editor *partition_editor_new(struct subnet *subnet, struct port_writer *writer,
					      void (*groups_changed)(void *context), void *context)
{
	struct partition_editor *editor = g_new(struct partition_editor, 1);

	*editor = (struct partition_editor){ subnet, writer, groups_changed, context,
					     .to_write =
						     g_array_new(FALSE, FALSE, sizeof(uint64_t)) };
	timer_init(&editor->slice, subnet_runtime(subnet), write_some, editor);
	return editor;
}

void partition_editor_free(struct partition_editor *editor)
{
	while (editor->waiting.length)
		finish(g_queue_peek_head(&editor->waiting), EDIT_TRY_AGAIN,
		       "the master changed before the standby had the change; give it again");
	timer_stop(&editor->slice);
	g_array_unref(editor->to_write);
	g_free(editor);
}
