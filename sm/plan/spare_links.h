/* Which links between switches the fabric can do without, one at a time. */
#pragma once

#include "sm/model/state.h"

/* Counts on sound links only, and on switches that can be given new routes. Good for one step. */
struct spare_links *spare_links_new(const struct state *state, const struct node *root);
void spare_links_free(struct spare_links *spare);

/* Whether the root would still reach the switches at both ends. */
bool link_is_spare(const struct spare_links *spare, const struct port *port);
