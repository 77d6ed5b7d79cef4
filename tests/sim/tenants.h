/* A cloud that changes run-time partitions, and what it may expect of them. */
#pragma once

#include "tests/sim/sim.h"

enum {
	FIRST_TENANT_PKEY = 0x300,
	TENANTS = 3,
};

/* Of the first tenant's partition. The group is the master's, or NULL. */
extern const struct gid broadcast_mgid;
const struct group *broadcast_group(struct sim *sim);

struct tenants *tenants_new(struct sim *sim);
void tenants_free(struct tenants *tenants);

/* Random changes, a few milliseconds apart, go to whoever is master until the next sim_settle. */
void tenants_churn(struct sim *sim, bool on);
/* Gives one change, and returns at once. The edit is borrowed until the twin has taken it. */
void tenants_ask(struct sim *sim, struct head *head, const struct partition_edit *edit);
/* Runs until that is answered. A twin that dies first counts as EDIT_TRY_AGAIN. */
enum edit_outcome tenants_await(struct sim *sim);
uint64_t tenants_granted(const struct sim *sim);

/* Fails the run if the head's state undoes a change that was granted. */
void tenants_check_nothing_lost(struct sim *sim, struct head *head, const char *claim);
/* A twin has taken over that was not current, and said so: nothing granted so far is promised. */
void tenants_release_promises(struct sim *sim);
/* NULL, or a port in the master's part of the fabric whose keys are not as its state says. */
char *tenants_audit(struct sim *sim, struct head *master);
