/*
 * The command "partition", which twinsmctl and the API give.
 *
 * Request: "verb"; "pkey" or "name" or both; and any of "may_create", "ipoib", "mtu" (bytes),
 * "gbps", "sl", "index0", "user" and "members", each of which is "PORT", "PORT=full" or
 * "PORT=limited". Result: "outcome", and "why" unless that is "granted".
 */
#pragma once

#include "sm/model/partition_edit.h"

#include <jansson.h>

static const char *const edit_verb_names[EDIT_VERB_COUNT] = {
	[EDIT_CREATE] = "create", [EDIT_ADD] = "add",	    [EDIT_REPLACE] = "replace",
	[EDIT_REMOVE] = "remove", [EDIT_DELETE] = "delete",
};

static const char *const edit_outcome_names[EDIT_OUTCOME_COUNT] = {
	[EDIT_GRANTED] = "granted",   [EDIT_INVALID] = "invalid",     [EDIT_ABSENT] = "absent",
	[EDIT_CONFLICT] = "conflict", [EDIT_TRY_AGAIN] = "try_again",
};

/* Each returns the count if there is none of that name. */
static inline enum edit_verb edit_verb_named(const char *name)
{
	enum edit_verb verb = 0;

	while (verb < EDIT_VERB_COUNT && g_strcmp0(edit_verb_names[verb], name))
		verb++;
	return verb;
}

static inline enum edit_outcome edit_outcome_named(const char *name)
{
	enum edit_outcome outcome = 0;

	while (outcome < EDIT_OUTCOME_COUNT && g_strcmp0(edit_outcome_names[outcome], name))
		outcome++;
	return outcome;
}

/*
 * Returns NULL, or what is wrong, to be freed. The edit borrows from the request, and keeps its
 * members in the empty array given.
 */
char *partition_json_read(const struct config *config, const struct state *state,
			  const json_t *request, struct partition_edit *edit, GArray *members);
