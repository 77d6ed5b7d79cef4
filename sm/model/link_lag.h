/* Live links that lack an MTU or a number of VLs, since a link takes those only when it retrains.
 */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

/* What the link of this port lacks, such as "max_op_vls", or NULL. */
const char *link_lag(const struct config *config, const struct port *port);
/* One const struct port of each such link: a switch's, if it has one. */
GPtrArray *lagging_links(const struct config *config, const struct state *state);
/* Names what they lack and the first few of them, or returns NULL. Free the result. */
char *lagging_links_text(const struct config *config, const struct state *state);
