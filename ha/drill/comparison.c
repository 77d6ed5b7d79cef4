/* What has been added meanwhile is no fault: hosts go on booting and joining during a drill. */
#include "ha/drill/comparison.h"

#include "sm/model/all_partitions.h"

#include "ha/drill/withdrawals.h"

static void compare_port(struct drill_env *env, uint64_t guid, const uint8_t *before,
			 const uint8_t *after)
{
	struct drill_report *report = &env->report;
	uint16_t sm_lid = twin_state(env->twin)->subnet.sm_lid;
	struct port_info was, is;

	wire_decode(&port_info_layout, before, &was);
	wire_decode(&port_info_layout, after, &is);
	if (drill_report_check(report, SUBJECT_MOVED, is.sm_lid == sm_lid))
		drill_report_describe(report, SUBJECT_MOVED, 0,
				      "%s looks for the master at LID %u, not %u",
				      env_name(env, guid).text, is.sm_lid, sm_lid);
	if (!env_exempts(env, guid) &&
	    drill_report_check(report, SUBJECT_LIDS, is.lid == was.lid && is.lmc == was.lmc))
		drill_report_describe(report, SUBJECT_LIDS, 0,
				      "%s had LID %u (LMC %u), and has LID %u (LMC %u)",
				      env_name(env, guid).text, was.lid, was.lmc, is.lid, is.lmc);
}

/* The P_Key that a takeover writes to raise a P_Key event belongs to no partition. */
static void compare_pkeys(struct drill_env *env, uint64_t guid, const struct reading *before,
			  const uint8_t *after)
{
	struct pkey_block was, is;

	wire_decode(&pkey_block_layout, before->data, &was);
	wire_decode(&pkey_block_layout, after, &is);
	for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++)
		if ((partition_with_key(env->config, twin_state(env->twin), was.keys[slot]) ||
		     partition_with_key(env->config, twin_state(env->twin), is.keys[slot])) &&
		    drill_report_check(&env->report, SUBJECT_PKEYS,
				       was.keys[slot] == is.keys[slot]))
			drill_report_describe(&env->report, SUBJECT_PKEYS, 0,
					      "%s had P_Key 0x%04x in slot %u, and has 0x%04x",
					      env_name(env, guid).text, was.keys[slot],
					      before->modifier * PKEY_BLOCK_SIZE + slot,
					      is.keys[slot]);
}

static void compare_guids(struct drill_env *env, uint64_t guid, const struct reading *before,
			  const uint8_t *after)
{
	struct guid_block was, is;

	wire_decode(&guid_block_layout, before->data, &was);
	wire_decode(&guid_block_layout, after, &is);
	for (unsigned slot = 0; slot < GUID_BLOCK_SIZE; slot++)
		if (was.guids[slot] && was.guids[slot] != guid &&
		    drill_report_check(&env->report, SUBJECT_ALIASES,
				       was.guids[slot] == is.guids[slot]))
			drill_report_describe(&env->report, SUBJECT_ALIASES, aliases_key(guid),
					      "%s had the alias GUID " GUID_FORMAT
					      ", and has " GUID_FORMAT " in its place",
					      env_name(env, guid).text, was.guids[slot],
					      is.guids[slot]);
}

static bool lid_is_meant_to_move(const struct drill_env *env, unsigned lid)
{
	const struct endport *holder = state_lid_holder(twin_state(env->twin), lid);

	return lid == env->config->master_sm_lid ||
	       (holder && env_exempts(env, holder->record.guid));
}

static void compare_routes(struct drill_env *env, uint64_t guid, const struct reading *before,
			   const uint8_t *after)
{
	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++) {
		unsigned lid = before->modifier * LFT_BLOCK_SIZE + i;

		if (before->data[i] != LFT_NO_ROUTE &&
		    drill_report_check(&env->report, SUBJECT_ROUTES,
				       before->data[i] == after[i] ||
					       lid_is_meant_to_move(env, lid)))
			drill_report_describe(&env->report, SUBJECT_ROUTES, 0,
					      "%s sent LID %u to port %u, and sends it to port %u",
					      env_name(env, guid).text, lid, before->data[i],
					      after[i]);
	}
}

static void compare_trees(struct drill_env *env, uint64_t guid, const struct reading *before,
			  const uint8_t *after)
{
	unsigned first_mlid = MLID_FIRST + mft_modifier_block(before->modifier) * MFT_BLOCK_SIZE;
	unsigned first_port = mft_modifier_position(before->modifier) * MFT_PORTS_PER_POSITION;
	struct mft_block was, is;

	wire_decode(&mft_block_layout, before->data, &was);
	wire_decode(&mft_block_layout, after, &is);
	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++) {
		unsigned pruned = was.masks[i] & ~is.masks[i];
		unsigned mlid = first_mlid + i;
		uint32_t key = mlid <= MLID_LAST ? env->group_keys[mlid - MLID_FIRST] : 0;

		if (was.masks[i] && key &&
		    drill_report_check(&env->report, SUBJECT_MULTICAST_ROUTES, !pruned))
			drill_report_describe(&env->report, SUBJECT_MULTICAST_ROUTES, key,
					      "%s no longer sends MLID 0x%04x to port %u",
					      env_name(env, guid).text, mlid,
					      first_port + g_bit_nth_lsf(pruned, -1));
	}
}

void compare_reading(struct drill_env *env, uint64_t guid, const struct reading *before,
		     const uint8_t *after)
{
	if (before->attribute == SMP_PORT_INFO)
		compare_port(env, guid, before->data, after);
	else if (before->attribute == SMP_PKEY_TABLE)
		compare_pkeys(env, guid, before, after);
	else if (before->attribute == SMP_GUID_INFO)
		compare_guids(env, guid, before, after);
	else if (before->attribute == SMP_LFT)
		compare_routes(env, guid, before, after);
	else
		compare_trees(env, guid, before, after);
}

void compare_reregistration(struct drill_env *env, const struct endport_record *before)
{
	uint64_t guid = before->guid;
	const struct endport *endport = state_endport(twin_state(env->twin), guid);

	if (endport && !env_exempts(env, guid) && env->config->ha_reregister != REREGISTER_ALWAYS &&
	    drill_report_check(
		    &env->report, SUBJECT_REREGISTER,
		    endport->record.generation == before->generation &&
			    (!endport->record.needs_reregister || before->needs_reregister)))
		drill_report_describe(&env->report, SUBJECT_REREGISTER, 0,
				      "%s was told to reregister", env_name(env, guid).text);
}
