/* The output of ibnetdiscover. It is refused with an error, or else it is a whole topology. */
#include "sm/discovery/dump.h"
#include "sm/plan/cabling.h"
#include "tests/fuzz/fuzz.h"

static void require_whole(const struct state *state)
{
	EACH_NODE(node, state)
		EACH_PORT(port, node)
			if (port->far) {
				g_assert_true(port->far->far == port);
				g_assert_cmpint(port->info.state, ==, PORT_ACTIVE);
			}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_autoptr(GPtrArray) findings = findings_new();
	struct source source = { .path = "dump", .rest = text, .findings = findings };
	struct state *state = dump_read(&source, NULL);

	EACH_ITEM(const struct finding, finding, findings)
		require_printable(finding->text);
	g_assert_true(!state != !findings_first_error(findings));
	count_outcome(state);
	if (state) {
		struct config *config = config_new();

		require_whole(state);
		g_array_unref(cabling_oddities(config, state, true));
		config_free(config);
		state_free(state);
	}
	return 0;
}
