#include "sm/fabric/switch_info.h"

#include "sm/base/timer.h"

#include <errno.h>

struct switch_infos {
	struct subnet *subnet;
	GHashTable *queues;
};

struct edit_queue {
	uint64_t guid;
	struct switch_infos *infos;
	GQueue edits; /* struct queued_edit; the first is under way */
	bool is_late; /* its SMP is */
	struct timer lateness;
};

struct queued_edit {
	struct switch_info_edit edit;
	bool was_late;
};

static void free_queue(void *queue)
{
	timer_stop(&((struct edit_queue *)queue)->lateness);
	g_queue_clear_full(&((struct edit_queue *)queue)->edits, g_free);
	g_free(queue);
}

struct switch_infos *switch_infos_new(struct subnet *subnet)
{
	struct switch_infos *infos = g_new(struct switch_infos, 1);

	*infos = (struct switch_infos){ subnet, guid_table_new(free_queue) };
	return infos;
}

void switch_infos_free(struct switch_infos *infos)
{
	g_hash_table_unref(infos->queues);
	g_free(infos);
}

static void on_read(void *context, const struct smp_result *result);

/* Every edit waits for the first. */
static void report_late(void *context)
{
	struct edit_queue *queue = context;

	queue->is_late = true;
	for (const GList *link = queue->edits.head; link; link = link->next) {
		struct queued_edit *queued = link->data;

		if (queued->edit.late && !queued->was_late) {
			queued->was_late = true;
			queued->edit.late(queued->edit.context);
		}
	}
}

static void send_smp(struct edit_queue *queue, const uint8_t *set,
		     void (*done)(void *context, const struct smp_result *result))
{
	queue->is_late = false;
	subnet_send(queue->infos->subnet,
		    &(struct smp_request){ .target.port.node_guid = queue->guid,
					   .attribute = SMP_SWITCH_INFO,
					   .set = set,
					   .done = done,
					   .late = report_late,
					   .context = queue });
}

static void finish(struct edit_queue *queue, int error)
{
	g_autofree struct queued_edit *queued = g_queue_pop_head(&queue->edits);
	uint64_t guid = queue->guid;

	if (queue->edits.length)
		send_smp(queue, NULL, on_read);
	else
		g_hash_table_remove(queue->infos->queues, &guid);
	queued->edit.done(queued->edit.context, guid, error, queued->was_late);
}

static int record(struct edit_queue *queue, const struct smp_result *result, bool is_get,
		  struct switch_info *info)
{
	struct subnet *subnet = queue->infos->subnet;
	const struct node *node = state_node(subnet_state(subnet), queue->guid);

	if (result->error || !node)
		return node ? result->error : -EHOSTUNREACH;
	wire_decode(&switch_info_layout, result->data, info);
	/* Some switches power on with LinearFDBTop in the multicast range. */
	if (info->lft_top > LID_UNICAST_MAX)
		info->lft_top = 0;
	subnet_record_switch(subnet, node, info, result, is_get);
	return 0;
}

static void on_written(void *context, const struct smp_result *result)
{
	struct switch_info info;

	finish(context, record(context, result, false, &info));
}

/* Returns whether there is anything to write. */
static bool apply_edit(const struct switch_info_edit *edit, const struct config *config,
		       struct switch_info *info)
{
	struct switch_info before = *info;

	/* Echoing PortStateChange would clear it, and lose an event. */
	info->port_state_change &= edit->clear_port_state_change;
	if (edit->lft_top) {
		info->lft_top = edit->lft_top;
		info->life_time = config->packet_life_time;
	}
	if (edit->mft_top)
		info->mft_top = edit->mft_top;
	return info->port_state_change || info->lft_top != before.lft_top ||
	       info->life_time != before.life_time || info->mft_top != before.mft_top;
}

static void on_read(void *context, const struct smp_result *result)
{
	struct edit_queue *queue = context;
	uint8_t data[SMP_DATA_SIZE] = { 0 };
	struct switch_info info;
	int error = record(queue, result, true, &info);
	const struct queued_edit *first = g_queue_peek_head(&queue->edits);

	if (error || !apply_edit(&first->edit, subnet_config(queue->infos->subnet), &info)) {
		finish(queue, error);
		return;
	}
	wire_encode(&switch_info_layout, &info, data);
	send_smp(queue, data, on_written);
}

void switch_info_update(struct subnet *subnet, uint64_t guid, const struct switch_info_edit *edit)
{
	struct switch_infos *infos = subnet_switch_infos(subnet);
	struct edit_queue *queue = g_hash_table_lookup(infos->queues, &guid);

	if (!queue) {
		queue = g_new(struct edit_queue, 1);
		*queue = (struct edit_queue){ guid, .infos = infos };
		timer_init(&queue->lateness, subnet_runtime(subnet), report_late, queue);
		g_hash_table_insert(infos->queues, &queue->guid, queue);
		send_smp(queue, NULL, on_read);
	}
	g_queue_push_tail(&queue->edits, g_memdup2(&(struct queued_edit){ .edit = *edit },
						   sizeof(struct queued_edit)));
	if (queue->is_late)
		timer_start_within(&queue->lateness, 0);
}
