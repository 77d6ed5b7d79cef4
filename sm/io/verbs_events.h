/* The P_Key events that the kernel raises for a local port. Opening and closing may block. */
#pragma once

/* NULL if libibverbs cannot open the adapter, as when ib_uverbs or the provider is missing. */
struct verbs_events *verbs_events_open(const char *adapter, int number);
void verbs_events_close(struct verbs_events *events);

/* How many there have been since the last call. It does not block. */
unsigned verbs_events_take(struct verbs_events *events);
