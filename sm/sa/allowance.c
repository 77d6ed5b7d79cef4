#include "sm/sa/allowance.h"

#define BURST_US (ALLOWANCE_BURST_MB * US_PER_S / ALLOWANCE_MB_PER_S)

struct allowances {
	const struct runtime *runtime;
	GHashTable *accounts; /* by GUID */
};

struct account {
	uint64_t port_guid;
	uint64_t paid_off_us; /* when the steady rate will have covered all that it has had */
};

struct allowances *allowances_new(const struct runtime *runtime)
{
	struct allowances *allowances = g_new(struct allowances, 1);

	*allowances = (struct allowances){ runtime, guid_table_new(g_free) };
	return allowances;
}

void allowances_free(struct allowances *allowances)
{
	g_hash_table_unref(allowances->accounts);
	g_free(allowances);
}

bool allowance_is_spent(const struct allowances *allowances, uint64_t port_guid)
{
	const struct account *account = g_hash_table_lookup(allowances->accounts, &port_guid);

	return account && account->paid_off_us > runtime_now_us(allowances->runtime) + BURST_US;
}

void allowance_charge(struct allowances *allowances, uint64_t port_guid, size_t bytes)
{
	struct account *account = g_hash_table_lookup(allowances->accounts, &port_guid);
	uint64_t now_us = runtime_now_us(allowances->runtime);

	if (!account) {
		account = g_new0(struct account, 1);
		account->port_guid = port_guid;
		g_hash_table_insert(allowances->accounts, &account->port_guid, account);
	}
	account->paid_off_us =
		MAX(account->paid_off_us, now_us) + bytes * US_PER_S / (ALLOWANCE_MB_PER_S << 20);
}
