/* Follows the switches' tables from one port to another. It sends no MAD. */
#pragma once

#include "sm/model/state.h"

enum route_outcome {
	ROUTE_ARRIVES,
	ROUTE_NO_ENTRY,	  /* a switch has no route to the LID */
	ROUTE_UNREAD,	  /* we do not know what a switch holds for it */
	ROUTE_NO_LINK,	  /* it leads out of a port whose link is down */
	ROUTE_WRONG_PORT, /* it ends at some other port */
	ROUTE_LOOPS,
};

enum {
	ROUTE_MAX_LINKS = 64
};

struct route {
	/* The port by which each link is entered, as far as the route goes. */
	const struct port *exits[ROUTE_MAX_LINKS];
	unsigned links;
	const struct node *last_node; /* where it arrived, or went wrong */
	/* The least on the way. A link whose speed we do not know limits nothing. */
	uint8_t mtu;
	uint32_t mbps;			  /* UINT32_MAX if none is known */
	const struct port *unknown_speed; /* such a link, or NULL */
};

/* Both are end ports, and `dlid` is one of the second's LIDs. */
enum route_outcome route_trace(const struct port *from, const struct port *to, uint16_t dlid,
			       struct route *route);
