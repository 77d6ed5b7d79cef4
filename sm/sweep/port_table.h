/* Containers keyed by a pointer to a struct port_id. */
#pragma once

#include "sm/mad/smp_window.h"

GHashTable *port_table_new(GDestroyNotify free_value);

/* A set that owns its keys, and lists them in a repeatable order. */
GTree *port_set_new(void);
void port_set_add(GTree *set, struct port_id id);
