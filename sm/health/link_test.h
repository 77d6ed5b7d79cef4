/* Finds the link that loses packets, by walking a directed route hop by hop. */
#pragma once

#include "sm/fabric/subnet.h"

/* `found` is given the nearer end of a lossy link. */
struct link_test *link_test_new(struct subnet *subnet,
				void (*found)(void *context, const struct port *port),
				void *context);
void link_test_free(struct link_test *test);
void link_test_config_changed(struct link_test *test);

/* Routes are walked one at a time. Those that find the queue full are dropped. */
void link_test_route(struct link_test *test, const struct dr_path *path);
/* Walks to this port's link, and across it. */
void link_test_port(struct link_test *test, const struct port *port);
/* What was lost on a link that has gone down says nothing about its quality. */
void link_test_link_went_down(struct link_test *test, const struct port *port);

/* As smp_window_receive. */
bool link_test_receive(struct link_test *test, const struct smp *smp, bool timed_out);
