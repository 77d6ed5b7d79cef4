/*
 * The one rule for what a slow link is. Either port of a link will do, and each answer takes
 * constant time, since the state keeps count of the rates of links that are alike.
 */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

struct shortfall {
	enum {
		SHORT_OF_NOTHING,
		SHORT_OF_ITS_ENDS, /* of what both support, as far as the options allow */
		SHORT_OF_ITS_LIKE, /* of three quarters of the links between such devices */
	} kind;
	unsigned lanes, mbps; /* what it should run at */
};

struct shortfall link_shortfall(const struct config *config, const struct port *port);
/* "1x at 10 Gb/s, where ...", to be freed, or NULL if it is not slow. */
char *link_shortfall_text(const struct config *config, const struct port *port);
/* Whether any link between such devices is faster. This is quicker to tell. */
bool link_has_faster_like(const struct port *port);
