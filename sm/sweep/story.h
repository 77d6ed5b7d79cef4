/*
 * Tells the log what has come and gone, one line for each thing that happened: a host's reboot is
 * not a link and a port going down and up, and a dead switch is not three dozen dead links.
 */
#pragma once

#include "sm/sweep/subnet.h"

struct story *story_new(const struct subnet *subnet);
void story_free(struct story *story);

/* Each of these is called while the state still, or already, has the link or the port. */
void story_link_down(struct story *story, const struct port *port);
void story_link_up(struct story *story, const struct port *port);
void story_port_unreachable(struct story *story, const struct port *port);
void story_port_blank(struct story *story, const struct port *port);
/* A port whose going was told has its return told. A newcomer is told of if `is_news`. */
void story_port_in_service(struct story *story, const struct port *port, bool is_news);
/* Says so, once, if the port's link is slower than it could be. */
void story_check_speed(struct story *story, const struct port *port);

/* It is now known which switches have gone. Tells of the links that went down without them. */
void story_tell_links(struct story *story);
