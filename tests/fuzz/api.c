/*
 * A request to the API, from its route to the state and back to the answer, without HTTP. The input
 * is lines: the method, the path, the Authorization header, the value of every parameter, and the
 * body. It also stands for the users file. Whatever is granted, the export must load.
 */
#include "ha/daemon/api/call.h"
#include "ha/daemon/partition_json.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/seeds.h"

#include <string.h>

#define PKEYS "\n/ufmRest/resources/pkeys"
#define GUID "0002c90300000301"

/* The empty input stands for all of these. The first is in force for every other input. */
static const char *const examples[] = {
	"POST" PKEYS "\n\n\n{\"pkey\": \"0x1a\", \"guids\": [\"" GUID "\"], \"index0\": true}",
	"PUT" PKEYS "/\n\n\n{\"pkey\": \"0x001B\", \"guids\": [\"0x" GUID "\"], "
	"\"memberships\": [\"limited\"], \"ip_over_ib\": false, \"index0\": true}",
	"POST" PKEYS "/add\n\n\n{\"pkey\": \"0x2\", \"partition_name\": \"red\"}",
	"PUT" PKEYS "/qos_conf\n\n\n{\"pkey\": \"0x1a\", \"mtu_limit\": 4, \"service_level\": 1, "
	"\"rate_limit\": 2.5}",
	"POST\n/ufmRestV3/actions/remove_guids_from_pkey\n\n\n{\"pkey\": \"0x1a\", \"guids\": []}",
	"DELETE" PKEYS "/0x1a/guids/" GUID "," GUID,
	"DELETE" PKEYS "/0x1a",
	"GET" PKEYS "\nBasic YTpi\ntrue",
	"GET" PKEYS "/0x7fff\nBearer b\ntrue",
	"GET\n/ufmRest/app/smconf",
	"GET\n/ufmRest/resources/ports\n\nComputer",
	"# users\na:b\nc@d:e#f\n",
};

static void change(struct api_call *call, const struct config *config, struct state *state)
{
	g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct partition_member));
	struct partition_edit edit;
	g_autofree char *why = partition_json_read(config, state, call->command, &edit, members);
	uint64_t serial = state->serial;

	if (why || partition_edit_apply(config, state, &edit, &why)) {
		api_call_refuse(call, 400, "%s", why);
	} else {
		serial = state->serial;
		g_assert_false(partition_edit_apply(config, state, &edit, &why));
	}
	g_assert_cmpuint(state->serial, ==, serial);
}

/* Returns whether it was granted. */
static bool serve(const struct config *config, struct state *state, const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", 5);
	const char *parts[5] = { "", "" };

	for (unsigned i = 0; lines[i]; i++)
		parts[i] = lines[i];

	struct api_call *call = api_call_new(
		&(struct api_request){ parts[0], parts[1], parts[2], parts[3], parts[3], parts[3],
				       parts[4], parts[4] ? strlen(parts[4]) : 0 });

	api_user_with(config, &call->credentials);
	if (call->subject == API_CHANGE)
		change(call, config, state);
	api_call_read(call, config, state);

	g_autoptr(GString) answer = api_call_take_answer(call);
	json_auto_t *json = json_loads(answer->str, JSON_REJECT_DUPLICATES, NULL);
	bool is_granted = call->status == 200;

	g_assert_true(json_is_object(json));
	g_assert_true(is_granted == !call->error);
	if (call->error)
		require_printable(call->error);
	api_call_free(call);
	return is_granted;
}

static void play(const char *text)
{
	struct config *config = config_new();
	struct state *state = state_new();

	g_free(config_set_file(config, "api_users_file", text));
	g_assert_true(serve(config, state, examples[0]));
	count_outcome(serve(config, state, text));
	g_assert_true(serve(config, state, "GET" PKEYS "\n\ntrue"));

	g_autoptr(GString) export = partition_export(config, state);

	g_assert_null(config_set_file(config, "partition_config_file", export->str));
	state_free(state);
	config_free(config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);

	if (size)
		play(text);
	for (size_t i = 0; !size && i < G_N_ELEMENTS(examples); i++) {
		seed_save("api", examples[i], strlen(examples[i]));
		play(examples[i]);
	}
	return 0;
}
