#include "sm/sa/allowance.h"

#include "sm/base/log.h"
#include "sm/model/names.h"

#define BURST_US (ALLOWANCE_BURST_MB * US_PER_S / ALLOWANCE_MB_PER_S)

LOG_EVENT(sa_flood, LEVEL_WARNING, 1);

struct account {
	uint64_t port_guid;
	uint64_t paid_off_us; /* when the steady rate will have covered all that it has had */
};

GHashTable *allowances_new(void)
{
	return guid_table_new(g_free);
}

static struct account *account_of(const struct request *request)
{
	uint64_t guid = request->requester->fact.guid;
	struct account *account = g_hash_table_lookup(request->sa->allowances, &guid);

	if (!account) {
		account = g_new0(struct account, 1);
		account->port_guid = guid;
		g_hash_table_insert(request->sa->allowances, &account->port_guid, account);
	}
	return account;
}

bool allowance_admits(const struct request *request)
{
	const struct sa *sa = request->sa;

	if (request->header.mad.method == METHOD_GET ||
	    account_of(request)->paid_off_us <= runtime_now_us(sa->runtime) + BURST_US)
		return true;
	log_emit(sa->runtime, &sa_flood,
		 "%s asks for more tables or changes than its share, and some go unanswered",
		 guid_name(sa->config, sa->state, request->requester->fact.guid).text);
	return false;
}

void allowance_charge(const struct request *request, size_t bytes)
{
	struct account *account = account_of(request);
	uint64_t now_us = runtime_now_us(request->sa->runtime);

	account->paid_off_us =
		MAX(account->paid_off_us, now_us) + bytes * US_PER_S / (ALLOWANCE_MB_PER_S << 20);
}
