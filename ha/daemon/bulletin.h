/* Each twin tells the other what only it knows, so that either head can show the whole pair. */
#pragma once

#include "ha/daemon/peer_mail.h"

struct bulletin *bulletin_new(struct daemon *daemon);
void bulletin_free(struct bulletin *bulletin);

/* Something may have changed. */
void bulletin_hurry(struct bulletin *bulletin);
letter_reader bulletin_read;
/* The other twin's own_report, borrowed, or NULL unless that twin is heard. */
const json_t *bulletin_latest(const struct bulletin *bulletin);
