/* Begins and ends drains, says when one is complete, and raises an alarm if hosts come to use it.
 */
#pragma once

#include "sm/fabric/subnet.h"
#include "sm/model/port_id.h"
#include "sm/sweep/partition_editor.h"

struct drainer_events {
	void *context;
	/* A drain is about to begin or end. */
	void (*changing)(void *context, bool ends);
	/* Whether the state has the switches' tables, and no repair of routes or trees is due. */
	bool (*has_settled)(void *context);
};

struct drainer *drainer_new(struct subnet *subnet, const struct drainer_events *events);
/* It answers those who wait. */
void drainer_free(struct drainer *drainer);

/*
 * Drains a switch (port 0) or a cable, or ends that. Calls back exactly once, perhaps before it
 * returns. What is granted is committed, and a drain then carries nothing of any host's.
 */
void drainer_set(struct drainer *drainer, struct port_id id, bool is_drained, edit_done *done,
		 void *context);
