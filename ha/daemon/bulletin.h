/* What only the master knows, sent to the standby each second so that either head can be asked. */
#pragma once

#include "ha/daemon/peer_mail.h"

struct bulletin *bulletin_new(struct daemon *daemon);
void bulletin_free(struct bulletin *bulletin);

letter_reader bulletin_read;
/* The other twin's master_report, borrowed, or NULL unless that is master and has just sent one. */
const json_t *bulletin_latest(const struct bulletin *bulletin);
