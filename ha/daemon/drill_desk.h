/* Takes orders for a drill on either head, has the master run it, and keeps the result on both. */
#pragma once

#include "ha/daemon/commands/commands.h"
#include "ha/daemon/peer_mail.h"

struct drill_desk *drill_desk_new(struct daemon *daemon);
/* After the twin. */
void drill_desk_free(struct drill_desk *desk);

command_function command_drill, command_drill_report;
letter_reader drill_desk_read_order, drill_desk_read_news, drill_desk_read_summons,
	drill_desk_read_testimony;

/* On either head. */
bool drill_desk_is_busy(const struct drill_desk *desk);
/* The report of the last drill that passed or failed, borrowed, or NULL. */
json_t *drill_desk_last_result(const struct drill_desk *desk);
