/* SMInfo, as other SMs ask it of us and set it (IBA 14.4.1). */
#pragma once

#include "ha/ha.h"

/* What a request that has been answered asks of us. */
struct sm_info_request {
	bool is_poll;
	uint64_t handover_from; /* to a twin that is master already */
	struct role_event event;
};

struct sm_info sm_info_of(const struct ha *ha);
struct sm_info_request sm_info_answer(const struct ha *ha, const struct smp *request,
				      const struct mad_address *from);
/* Trap 144, which tells a lower master that we are here. */
void sm_info_send_trap(const struct ha *ha, uint16_t master_lid);
