/* Reads the fabric once, with Gets only, beside any master. */
#pragma once

#include "sm/io/umad_port.h"
#include "sm/survey/dry_run.h"

struct live_fabric {
	struct umad_port *port; /* while it is being read */
	unsigned unread;	/* nodes that did not give all that they were asked for */
};

/* Fills in the setup's empty state and the two GUIDs. Returns NULL, or why not, to be freed. */
MUST_CHECK char *live_fabric_read(struct live_fabric *fabric, struct dry_run_setup *setup);
