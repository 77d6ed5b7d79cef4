/* When the pair may change a run-time partition, and when the answer may go. */
#pragma once

#include "ha/master.h"

struct partition_requests *partition_requests_new(const struct ha *ha);
/* After the last term has ended. It gives the answers that are left. */
void partition_requests_free(struct partition_requests *requests);

/* As twin_edit_partition. `master` is NULL unless we are master. */
void partition_requests_take(struct partition_requests *requests, const struct master *master,
			     const struct partition_edit *edit, edit_done *done, void *context);
