/* Unicast tables in the form that lfts_file reads, here and in OpenSM. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

/*
 * Appends one switch's routes to the endports that are present, 41 bytes for each. A file is that
 * for every switch, so write out and empty the text after each. Every line names its port's GUID,
 * so the file still holds if LIDs change.
 */
void lfts_text_append(GString *text, const struct config *config, const struct state *state,
		      const struct node *node);
