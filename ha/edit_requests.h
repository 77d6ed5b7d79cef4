/* When the pair may change a run-time partition or a drain, and when the answer may go. */
#pragma once

#include "ha/master.h"

struct edit_requests *edit_requests_new(const struct ha *ha);
/* After the last term has ended. It gives the answers that are left. */
void edit_requests_free(struct edit_requests *requests);

/* As twin_edit_partition and twin_set_drained. `master` is NULL unless we are master. */
void edit_requests_take_partition(struct edit_requests *requests, const struct master *master,
				  const struct partition_edit *edit, edit_done *done,
				  void *context);
void edit_requests_take_drain(struct edit_requests *requests, const struct master *master,
			      struct port_id id, bool is_drained, edit_done *done, void *context);
