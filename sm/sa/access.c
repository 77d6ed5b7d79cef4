#include "sm/sa/access.h"

/* The port's key for a partition, with its membership bit, or zero. */
static uint16_t key_held(const struct endport *port, uint16_t pkey)
{
	int index = endport_pkey_index(port, pkey);

	if (index < 0)
		return 0;
	return index ? endport_pkey(port, index) : port->first_pkey;
}

static bool key_reaches(const struct endport *from, uint16_t key, const struct endport *to)
{
	uint16_t far_key = key_held(to, key);

	return far_key && (from == to || (key | far_key) & PKEY_FULL);
}

bool access_in_partition(const struct endport *from, const struct endport *to, uint16_t pkey)
{
	return key_reaches(from, key_held(from, pkey), to);
}

bool access_sees(const struct endport *from, const struct endport *to)
{
	if (from == to || key_reaches(from, from->first_pkey, to))
		return true;
	EACH_ITEM(const struct pkey_record, record, from->pkeys)
		for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++)
			if (key_reaches(from, record->slots.keys[slot], to))
				return true;
	return false;
}
