/* A new device that stands in for an absent one takes its place in the baseline, cables and all. */
#pragma once

#include "sm/fabric/subnet.h"

/* An index of the planned nodes by name, since a plan may predate their GUIDs. */
GHashTable *planned_names_new(void);
void planned_names_add(GHashTable *names, const struct baseline_node_record *record);

/* Each does nothing unless the node replaces another. */
void replace_by_name(struct subnet *subnet, GHashTable *names, const struct node *node);
void replace_by_cables(struct subnet *subnet, const struct node *node);
