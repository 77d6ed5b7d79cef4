/*
 * The M_Key for whatever is beyond a cable. At protection level 2 a port will not tell its GUID
 * without its key, so with a key for each port it must be known, or guessed, who is there.
 */
#pragma once

#include "sm/fabric/subnet.h"

struct key_finder *key_finder_new(const struct subnet *subnet);
void key_finder_free(struct key_finder *finder);

/* Even attempts are for the port that is expected there. Odd ones may be for one that is missing.
 */
uint64_t key_finder_try(struct key_finder *finder, const struct port *near, unsigned attempt);

/* This end port has answered from beyond `near`. */
void key_finder_identified(struct key_finder *finder, const struct port *near, uint64_t port_guid);
/* Before the link is removed. */
void key_finder_link_lost(struct key_finder *finder, const struct port *near);
