/* Finds the link that loses packets, by walking a directed route hop by hop. */
#pragma once

#include "sm/fabric/subnet.h"

/* `found` is given the nearer end of a lossy link. */
struct prober *prober_new(struct subnet *subnet,
			  void (*found)(void *context, const struct port *port), void *context);
void prober_free(struct prober *prober);
void prober_config_changed(struct prober *prober);

/* Routes are walked one at a time. Those that find the queue full are dropped. */
void prober_walk(struct prober *prober, const struct dr_path *path);
/* Walks to this port's link, and across it. */
void prober_test_link(struct prober *prober, const struct port *port);
/* What was lost on a link that has gone down says nothing about its quality. */
void prober_link_went_down(struct prober *prober, const struct port *port);

/* As smp_window_receive. */
bool prober_receive(struct prober *prober, const struct smp *smp, bool timed_out);
