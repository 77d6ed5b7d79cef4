/* An answer that is made in slices like any listing, but has a filter or an order to remember. */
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
/* Takes the row, and appends it to an array that is still open. */
void cursor_add_row(GString *text, json_t *row);
/* Takes the cursor, and answers with the array of its rows. */
void cursor_answer(struct daemon *daemon, struct cursor *cursor, struct control_client *client);

/* Decimal, or hexadecimal after 0x. */
bool parse_typed_number(const char *text, uint64_t *number);

/*
 * These read a member of a request, which is text as it was typed. One that is missing leaves the
 * result alone. For one that is wrong they refuse the client, and return false.
 */
bool request_number(struct control_client *client, const json_t *request, const char *name,
		    uint64_t *number);
bool request_port(const struct daemon *daemon, struct control_client *client, const json_t *request,
		  const struct port **port);

/* The name, LID, GUID and GID of the port behind a registration. An absent one has no name. */
json_t *registrant_json(const struct daemon *daemon, const struct endport *endport,
			uint64_t gid_guid);
