/* An answer that is made in slices, and how far it has come. */
#pragma once

#include "ha/daemon/control_client.h"
#include "ha/daemon/daemon.h"

/* The first member of its owner's struct. */
struct cursor {
	/* Does a little work, and may append to the text. Returns whether there is more. */
	bool (*next)(struct cursor *cursor, const struct daemon *daemon, GString *text);
	void (*free)(struct cursor *cursor);
};

/* For one that owns nothing. */
void cursor_free(struct cursor *cursor);
/* Takes the cursor, and answers with the array of its rows. */
void cursor_answer(struct daemon *daemon, struct cursor *cursor, struct control_client *client);
