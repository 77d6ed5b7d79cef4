#include "sm/survey/survey.h"

#include "sm/base/timer.h"
#include "sm/model/registry.h"

enum {
	NODES_PER_STEP = 512,
	/* Each asks for one block at a time, so a mute node costs one timeout. */
	READERS_PER_WINDOW = 2,
};

struct survey {
	struct subnet *subnet;
	enum survey_tables tables;
	void (*done)(void *context);
	void *context;
	enum {
		STAGE_LIDS,
		STAGE_TABLES,
		STAGE_LAST_ANSWERS,
	} stage;
	uint64_t next_guid, only_guid; /* the second is zero for all nodes */
	struct timer step;
	GHashTable *readers;
	unsigned unread;
};

/* Reads the P_Key table of each end port of a node, and then its LFT. */
struct reader {
	uint64_t guid;
	struct survey *survey;
	unsigned number; /* of the port; past the last for the LFT */
	unsigned block;
};

static void take_lid(struct state *state, const struct port *port)
{
	struct change change = { .kind = RECORD_ENDPORT };

	if (port->endport && port->endport->record.lid == port->info.lid &&
	    port->endport->record.lmc == port->info.lmc)
		return;

	const struct endport *holder = state_lid_holder(state, port->info.lid);

	if (holder && (!holder->port || holder->port->info.lid != holder->record.lid))
		registry_forget_port(state, holder);
	change.endport = (struct endport_record){ port->guid, port->info.lid, port->info.lmc,
						  .in_service = true };
	if (state_apply(state, &change) < 0)
		state_put_endport(state, &(struct endport_record){ .guid = port->guid });
}

void survey_take_lid(struct state *state, const struct port *port)
{
	if (port_is_configured(port))
		take_lid(state, port);
	else if (port->endport)
		registry_forget_port(state, port->endport);
}

static void take_lids_of(struct state *state, const struct node *node)
{
	for (const struct port *port = node->ports;
	     port <= &node->ports[node->record.info.port_count]; port++)
		survey_take_lid(state, port);
}

void survey_take_lids(struct state *state)
{
	EACH_NODE(node, state)
		take_lids_of(state, node);
}

static unsigned count_blocks(const struct reader *reader, const struct node *node)
{
	const struct node_record *record = &node->record;
	enum survey_tables tables = reader->survey->tables;

	if (reader->number <= record->info.port_count)
		return tables & SURVEY_PKEYS && node->ports[reader->number].endport
			       ? DIV_ROUND_UP(MIN(record->info.partition_cap, PKEY_MAX_SLOTS),
					      PKEY_BLOCK_SIZE)
			       : 0;
	if (!(tables & SURVEY_LFTS) || !node_is_switch(node) || !node->ports->endport)
		return 0;
	return MIN(record->switch_info.lft_top, LID_UNICAST_MAX) / LFT_BLOCK_SIZE + 1;
}

static void on_read(void *context, const struct smp_result *result);

/* Returns whether there was a block left to ask for. */
static bool read_next(struct reader *reader, const struct node *node)
{
	unsigned ports = node->record.info.port_count;

	for (; reader->block >= count_blocks(reader, node); reader->block = 0)
		if (reader->number++ > ports)
			return false;

	bool is_lft = reader->number > ports;

	subnet_send(
		reader->survey->subnet,
		&(struct smp_request){ .target.port = { reader->guid, is_lft ? 0 : reader->number },
				       .attribute = is_lft ? SMP_LFT : SMP_PKEY_TABLE,
				       .modifier = reader->block,
				       .priority = SMP_AUDIT,
				       .done = on_read,
				       .context = reader });
	return true;
}

static void record_pkeys(struct state *state, const struct port *port,
			 const struct smp_result *result)
{
	struct pkey_record record = { port->guid, .block = result->modifier };
	bool is_used = false;

	wire_decode(&pkey_block_layout, result->data, &record.slots);
	for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++) {
		uint16_t *key = &record.slots.keys[i];

		/* 0x8000 is as empty as zero. */
		if (!(*key & PKEY_BASE_MASK) ||
		    record.block * PKEY_BLOCK_SIZE + i >= port->node->record.info.partition_cap)
			*key = 0;
		is_used |= *key != 0;
	}
	if (port->endport && is_used)
		state_put_pkey(state, &record);
	else if (port->endport)
		state_remove_pkey(state, &record);
}

static void on_read(void *context, const struct smp_result *result)
{
	struct reader *reader = context;
	struct survey *survey = reader->survey;
	struct state *state = subnet_state(survey->subnet);
	const struct port *port = state_port_by_id(state, result->target.port);

	if (port && result->error) {
		survey->unread++;
	} else if (port) {
		if (result->attribute == SMP_LFT)
			subnet_record_lft(survey->subnet, port->node, reader->block, result->data);
		else
			record_pkeys(state, port, result);
		reader->block++;
		if (read_next(reader, port->node))
			return;
	}
	g_hash_table_remove(survey->readers, &result->target.port.node_guid);
	timer_start_within(&survey->step, 0);
}

static void begin_reader(struct survey *survey, const struct node *node)
{
	struct reader *reader = g_new(struct reader, 1);

	*reader = (struct reader){ node->record.guid, .survey = survey };
	/* LinearFDBTop may have fallen since the table was last read. */
	if (node_is_switch(node))
		state_forget_tables(subnet_state(survey->subnet), node,
				    node->record.switch_info.lft_top / LFT_BLOCK_SIZE + 1, 0);
	if (read_next(reader, node))
		g_hash_table_insert(survey->readers, &reader->guid, reader);
	else
		g_free(reader);
}

static void step(void *context)
{
	struct survey *survey = context;
	struct state *state = subnet_state(survey->subnet);
	unsigned most = READERS_PER_WINDOW * subnet_config(survey->subnet)->max_wire_smps;

	for (unsigned i = 0; i < NODES_PER_STEP && survey->stage != STAGE_LAST_ANSWERS; i++) {
		const struct node *node =
			survey->only_guid ? state_node(state, survey->only_guid)
					  : guid_tree_ceiling(state->nodes, survey->next_guid);

		if (g_hash_table_size(survey->readers) >= most)
			return;
		if (node && survey->stage == STAGE_LIDS)
			take_lids_of(state, node);
		else if (node)
			begin_reader(survey, node);
		survey->next_guid = node && !survey->only_guid ? node->record.guid + 1 : 0;
		survey->stage += !survey->next_guid;
	}
	if (survey->stage != STAGE_LAST_ANSWERS)
		timer_start(&survey->step, 0);
	else if (!g_hash_table_size(survey->readers))
		survey->done(survey->context);
}

struct survey *survey_new(struct subnet *subnet, enum survey_tables tables,
			  void (*done)(void *context), void *context)
{
	struct survey *survey = g_new(struct survey, 1);

	*survey =
		(struct survey){ subnet, tables, done, context, .readers = guid_table_new(g_free) };
	timer_init(&survey->step, subnet_runtime(subnet), step, survey);
	timer_start(&survey->step, 0);
	return survey;
}

void survey_narrow(struct survey *survey, const struct node *node)
{
	survey->only_guid = node->record.guid;
}

void survey_free(struct survey *survey)
{
	timer_stop(&survey->step);
	g_hash_table_unref(survey->readers);
	g_free(survey);
}

unsigned survey_unread(const struct survey *survey)
{
	return survey->unread;
}
