/*
 * A wrong M_Key starts a port's lease, and unless the right one comes before that runs out, the
 * port shows its key to anyone. Its trap may be lost, so every port is sent the key in time.
 */
#pragma once

#include "sm/sweep/subnet.h"

struct key_leases *key_leases_new(struct subnet *subnet);
void key_leases_free(struct key_leases *leases);
void key_leases_config_changed(struct key_leases *leases);
