#include "sm/fabric/switch_info.h"

#include <errno.h>

struct switch_infos {
	struct subnet *subnet;
	GHashTable *queues;
};

struct edit_queue {
	uint64_t guid;
	struct switch_infos *infos;
	GQueue edits; /* the first is under way */
};

static void free_queue(void *queue)
{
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

static void send_smp(struct edit_queue *queue, const uint8_t *set,
		     void (*done)(void *context, const struct smp_result *result))
{
	subnet_send(queue->infos->subnet,
		    &(struct smp_request){ .target.port.node_guid = queue->guid,
					   .attribute = SMP_SWITCH_INFO,
					   .set = set,
					   .done = done,
					   .context = queue });
}

static void finish(struct edit_queue *queue, int error)
{
	g_autofree struct switch_info_edit *edit = g_queue_pop_head(&queue->edits);
	uint64_t guid = queue->guid;

	if (queue->edits.length)
		send_smp(queue, NULL, on_read);
	else
		g_hash_table_remove(queue->infos->queues, &guid);
	edit->done(edit->context, guid, error);
}

static int record(struct edit_queue *queue, const struct smp_result *result,
		  struct switch_info *info)
{
	struct state *state = subnet_state(queue->infos->subnet);
	const struct node *node = state_node(state, queue->guid);

	if (result->error || !node)
		return node ? result->error : -EHOSTUNREACH;
	wire_decode(&switch_info_layout, result->data, info);
	/* Some switches power on with LinearFDBTop in the multicast range. */
	if (info->lft_top > LID_UNICAST_MAX)
		info->lft_top = 0;

	struct node_record record = node->record;

	record.switch_info = *info;
	state_put_node(state, &record);
	return 0;
}

static void on_written(void *context, const struct smp_result *result)
{
	struct switch_info info;

	finish(context, record(context, result, &info));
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
	int error = record(queue, result, &info);

	if (error || !apply_edit(g_queue_peek_head(&queue->edits),
				 subnet_config(queue->infos->subnet), &info)) {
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
		*queue = (struct edit_queue){ guid, infos, G_QUEUE_INIT };
		g_hash_table_insert(infos->queues, &queue->guid, queue);
		send_smp(queue, NULL, on_read);
	}
	g_queue_push_tail(&queue->edits, g_memdup2(edit, sizeof *edit));
}
