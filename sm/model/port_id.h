/* A name for a port that stays good while the topology changes. */
#pragma once

#include "sm/model/state.h"

struct port_id {
	uint64_t node_guid; /* zero: our own node */
	uint8_t number;
};

static inline struct port_id port_id_of(const struct port *port)
{
	return (struct port_id){ port->node->record.guid, port->number };
}

static inline const struct port *state_port_by_id(const struct state *state, struct port_id id)
{
	return state_port(state, id.node_guid, id.number);
}

/* Keyed by a pointer to a struct port_id. */
GHashTable *port_table_new(GDestroyNotify free_value);

/* A set that owns its keys, and lists them in a repeatable order. */
GTree *port_set_new(void);
void port_set_add(GTree *set, struct port_id id);
