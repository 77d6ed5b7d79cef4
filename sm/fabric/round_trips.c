#include "sm/fabric/round_trips.h"

void round_trips_note(struct round_trips *all, struct round_trip *agent, uint64_t took_us)
{
	uint32_t sample_us = CLAMP(took_us, 1, UINT32_MAX);

	if (agent->usual_us)
		all->votes[g_bit_storage(agent->usual_us)]--;
	else
		all->voters++;
	agent->usual_us = agent->last_us ? MIN(agent->last_us, sample_us) : sample_us;
	agent->last_us = sample_us;
	all->votes[g_bit_storage(agent->usual_us)]++;
}

uint64_t round_trips_usual_us(const struct round_trips *all)
{
	unsigned bits = 0;

	for (unsigned seen = 0; 2 * seen < all->voters;)
		seen += all->votes[++bits];
	return UINT64_C(1) << bits >> 1;
}
