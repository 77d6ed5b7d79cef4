/* What a kernel and the SA say to each other, as seen on the kernel's cable. */
#pragma once

#include "tests/sim/packet.h"

enum {
	RMPP_DATA = 1,
	RMPP_ACK = 2,
};

struct sa_counts {
	unsigned joins, paths; /* granted */
	unsigned misdirected;  /* requests to a LID other than the port's MasterSMLID */
	unsigned segments;     /* of RMPP, received */

	/* Later joins are left out: Linux repeats one that a P_Key event finds unanswered. */
	bool is_watching;
	GHashTable *granted;	 /* before the watch: each join's TID, by its MGID and JoinState */
	unsigned repeated_joins; /* of those */
};

/* Zero for a MAD that is no part of an RMPP transfer. */
unsigned rmpp_type(const struct packet *packet);

void sa_counts_init(struct sa_counts *counts);
void sa_count_sent(struct sa_counts *counts, const struct packet *packet, uint16_t dlid);
void sa_count_received(struct sa_counts *counts, const struct packet *packet);
