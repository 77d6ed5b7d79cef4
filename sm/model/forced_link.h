/* What force_link_width, force_link_speed and force_link_speed_ext make of a link. */
#pragma once

#include "sm/config/config.h"
#include "sm/mad/rates.h"
#include "sm/model/state.h"

/* What both ends of a port's cable support. */
struct link_modes link_supported(const struct port *port);
/* Those of them that the options allow. An option that would leave the link none is ignored. */
struct link_modes link_allowed(const struct config *config, const struct port *port);

/* Sets those Enabled fields of `set` in which the port differs from the options. */
void link_force(const struct config *config, const struct port *port, struct port_info *set);
