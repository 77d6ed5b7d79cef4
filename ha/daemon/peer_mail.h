/* Letters between the two daemons, for commands that concern both heads. One may be lost. */
#pragma once

#include "ha/daemon/daemon.h"

#include <jansson.h>

/* The letter is borrowed, and may lack any member. */
typedef void letter_reader(struct daemon *daemon, const json_t *letter);

/* Takes the letter. */
void peer_mail_send(struct daemon *daemon, const char *topic, json_t *letter);
/* The context is the daemon. A topic of a later release is skipped. */
void peer_mail_receive(void *context, const uint8_t *bytes, size_t size);
