/* The standby runs a release that knows fewer kinds of record than the master's. */
#include "replication/codec.h"
#include "replication/frame.h"
#include "tests/sim/scenario.h"

#include <string.h>

static void follow_without(struct head *master, enum record_kind lacking)
{
	uint32_t counts[RECORD_KIND_COUNT];
	Pb__Follow follow = { MESSAGE(follow), .request = UINT32_MAX, .n_field_counts = lacking,
			      .field_counts = counts };
	Pb__Frame frame = { MESSAGE(frame), .body_case = PB__FRAME__BODY_FOLLOW,
			    .follow = &follow };
	uint8_t bytes[128];

	for (enum record_kind kind = 0; kind < lacking; kind++)
		counts[kind] = codec_field_count(kind);
	twin_receive_frame(head_twin(master), bytes, pb__frame__pack(&frame, bytes));
}

static void master_asks_for_an_upgrade(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim);

	EXPECT(sim, !head_status(master).not_ready);
	/* The real standby would ask again, with all its kinds. It counts as heard for a dead time.
	 */
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	follow_without(master, RECORD_MEMBER);
	sim_run(sim, MS(100));

	const char *not_ready = head_status(master).not_ready;

	EXPECT(sim, not_ready && strstr(not_ready, "lacks a kind of record"));
}

static const struct scenario scenarios[] = {
	SCENARIO(master_asks_for_an_upgrade, USUAL),
};

SCENARIOS_MAIN(scenarios)
