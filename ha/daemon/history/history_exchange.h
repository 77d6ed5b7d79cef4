/*
 * Makes one history of the two. Each line is sent to the other twin as it happens, so that a crash
 * loses none. Each twin also copies the other's file, page by page, which mends any absence.
 */
#pragma once

#include "ha/daemon/peer_rpc.h"

struct history_exchange *history_exchange_new(struct daemon *daemon);
/* After history_close. */
void history_exchange_free(struct history_exchange *exchange);

/* A line of our own, borrowed. */
void history_exchange_send(struct history_exchange *exchange, json_t *line);
void history_exchange_link_opened(struct history_exchange *exchange);

peer_rpc_handler history_on_lines, history_on_page_request, history_on_page;
