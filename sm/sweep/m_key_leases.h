/*
 * A wrong M_Key starts a port's lease, and unless the right one comes before that runs out, the
 * port shows its key to anyone. Its trap may be lost, so every port is sent the key in time.
 */
#pragma once

#include "sm/fabric/subnet.h"

struct m_key_leases *m_key_leases_new(struct subnet *subnet);
void m_key_leases_free(struct m_key_leases *leases);
void m_key_leases_config_changed(struct m_key_leases *leases);
