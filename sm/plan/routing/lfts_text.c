#include "sm/plan/routing/lfts_text.h"

#include "sm/model/names.h"
#include "sm/plan/lids.h"

/* A large fabric has tens of millions of lines, for which printf would take seconds. */
static inline void fill_digits(char *at, unsigned count, unsigned base, uint64_t value)
{
	for (; count--; value /= base)
		at[count] = "0123456789abcdef"[value % base];
}

static void append_route(GString *text, unsigned lid, unsigned port, uint64_t guid)
{
	char line[] = "0xLLLL PPP # portguid 0xGGGGGGGGGGGGGGGG\n";

	fill_digits(line + 2, 4, 16, lid);
	fill_digits(line + 7, 3, 10, port);
	fill_digits(line + 24, 16, 16, guid);
	g_string_append_len(text, line, sizeof line - 1);
}

void lfts_text_append(GString *text, const struct config *config, const struct state *state,
		      const struct node *node)
{
	unsigned top = lids_top(state), count = 0;

	g_string_append_printf(
		text, "Unicast lids [0-%u] of switch Lid %u guid " GUID_FORMAT " ('%s'):\n", top,
		node->ports->endport ? node->ports->endport->record.lid : 0, node->record.guid,
		node_name(config, node).text);
	for (unsigned lid = 1; lid <= top; lid++) {
		const struct endport *holder = state_lid_holder(state, lid);
		uint8_t port = node_route(node, lid);

		if (holder && holder->port && port != LFT_NO_ROUTE) {
			append_route(text, lid, port, holder->record.guid);
			count++;
		}
	}
	g_string_append_printf(text, "%u lids dumped\n", count);
}
