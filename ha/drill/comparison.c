/* What has been added meanwhile is no fault: hosts go on booting and joining during a drill. */
#include "ha/drill/comparison.h"

#include "ha/drill/witness.h"

static void compare_port(struct scene *scene, uint64_t guid, const uint8_t *before,
			 const uint8_t *after)
{
	struct drill_report *report = &scene->report;
	uint16_t sm_lid = twin_state(scene->twin)->subnet.sm_lid;
	struct port_info was, is;

	wire_decode(&port_info_layout, before, &was);
	wire_decode(&port_info_layout, after, &is);
	if (drill_report_check(report, SUBJECT_MOVED, is.sm_lid == sm_lid))
		drill_report_describe(report, SUBJECT_MOVED, 0,
				      "%s looks for the master at LID %u, not %u",
				      scene_name(scene, guid).text, is.sm_lid, sm_lid);
	if (!scene_exempts(scene, guid) &&
	    drill_report_check(report, SUBJECT_LIDS, is.lid == was.lid && is.lmc == was.lmc))
		drill_report_describe(
			report, SUBJECT_LIDS, 0, "%s had LID %u (LMC %u), and has LID %u (LMC %u)",
			scene_name(scene, guid).text, was.lid, was.lmc, is.lid, is.lmc);
}

/* The spare key that a takeover flips belongs to no partition. */
static void compare_pkeys(struct scene *scene, uint64_t guid, const struct reading *before,
			  const uint8_t *after)
{
	struct pkey_block was, is;

	wire_decode(&pkey_block_layout, before->data, &was);
	wire_decode(&pkey_block_layout, after, &is);
	for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++)
		if ((partitions_use_key(scene->config->partitions, was.keys[slot]) ||
		     partitions_use_key(scene->config->partitions, is.keys[slot])) &&
		    drill_report_check(&scene->report, SUBJECT_PKEYS,
				       was.keys[slot] == is.keys[slot]))
			drill_report_describe(&scene->report, SUBJECT_PKEYS, 0,
					      "%s had P_Key 0x%04x in slot %u, and has 0x%04x",
					      scene_name(scene, guid).text, was.keys[slot],
					      before->modifier * PKEY_BLOCK_SIZE + slot,
					      is.keys[slot]);
}

static void compare_guids(struct scene *scene, uint64_t guid, const struct reading *before,
			  const uint8_t *after)
{
	struct guid_block was, is;

	wire_decode(&guid_block_layout, before->data, &was);
	wire_decode(&guid_block_layout, after, &is);
	for (unsigned slot = 0; slot < GUID_BLOCK_SIZE; slot++)
		if (was.guids[slot] && was.guids[slot] != guid &&
		    drill_report_check(&scene->report, SUBJECT_ALIASES,
				       was.guids[slot] == is.guids[slot]))
			drill_report_describe(
				&scene->report, SUBJECT_ALIASES, mark_of_aliases(guid),
				"%s had the alias GUID " GUID_FORMAT ", and has " GUID_FORMAT
				" in its place",
				scene_name(scene, guid).text, was.guids[slot], is.guids[slot]);
}

static bool lid_is_meant_to_move(const struct scene *scene, unsigned lid)
{
	const struct endport *holder = state_lid_holder(twin_state(scene->twin), lid);

	return lid == scene->config->master_sm_lid ||
	       (holder && scene_exempts(scene, holder->record.guid));
}

static void compare_routes(struct scene *scene, uint64_t guid, const struct reading *before,
			   const uint8_t *after)
{
	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++) {
		unsigned lid = before->modifier * LFT_BLOCK_SIZE + i;

		if (before->data[i] != LFT_NO_ROUTE &&
		    drill_report_check(&scene->report, SUBJECT_ROUTES,
				       before->data[i] == after[i] ||
					       lid_is_meant_to_move(scene, lid)))
			drill_report_describe(&scene->report, SUBJECT_ROUTES, 0,
					      "%s sent LID %u to port %u, and sends it to port %u",
					      scene_name(scene, guid).text, lid, before->data[i],
					      after[i]);
	}
}

static void compare_trees(struct scene *scene, uint64_t guid, const struct reading *before,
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
		uint32_t mark = mlid <= MLID_LAST ? scene->group_marks[mlid - MLID_FIRST] : 0;

		if (was.masks[i] && mark &&
		    drill_report_check(&scene->report, SUBJECT_MULTICAST_ROUTES, !pruned))
			drill_report_describe(&scene->report, SUBJECT_MULTICAST_ROUTES, mark,
					      "%s no longer sends MLID 0x%04x to port %u",
					      scene_name(scene, guid).text, mlid,
					      first_port + g_bit_nth_lsf(pruned, -1));
	}
}

void compare_reading(struct scene *scene, uint64_t guid, const struct reading *before,
		     const uint8_t *after)
{
	if (before->attribute == SMP_PORT_INFO)
		compare_port(scene, guid, before->data, after);
	else if (before->attribute == SMP_PKEY_TABLE)
		compare_pkeys(scene, guid, before, after);
	else if (before->attribute == SMP_GUID_INFO)
		compare_guids(scene, guid, before, after);
	else if (before->attribute == SMP_LFT)
		compare_routes(scene, guid, before, after);
	else
		compare_trees(scene, guid, before, after);
}

void compare_generation(struct scene *scene, uint64_t guid, uint32_t before)
{
	const struct endport *endport = state_endport(twin_state(scene->twin), guid);

	if (endport && !scene_exempts(scene, guid) &&
	    scene->config->ha_reregister != REREGISTER_ALWAYS &&
	    drill_report_check(&scene->report, SUBJECT_REREGISTER,
			       endport->record.generation == before))
		drill_report_describe(&scene->report, SUBJECT_REREGISTER, 0,
				      "%s was told to reregister", scene_name(scene, guid).text);
}
