/* Reports to the authority each sign of another master, in readings and in what the peer says. */
#pragma once

#include "ha/takeover.h"

struct sensors *sensors_new(const struct ha *ha, struct sm *sm, struct authority *authority,
			    const struct takeover_task *takeover);
void sensors_free(struct sensors *sensors);

void sensors_observe(struct sensors *sensors, const struct observation *observation);
void sensors_step(struct sensors *sensors);
