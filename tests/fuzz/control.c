/*
 * What a client sends to the control socket, and the same bytes as a message from the other daemon.
 * One daemon serves all inputs. Its port is silent, and it knows the subnet of the unit tests.
 * Whatever is asked, the answer is one line of JSON, with a result or a printable error.
 */
#include "ha/daemon/control_socket.h"
#include "ha/daemon/event_loop.h"
#include "ha/daemon/peer_rpc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/io/fake_umad.h"
#include "tests/records.h"
#include "tests/unit/sa/fixture.h"
#include "tests/unit/seeds.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

/* The empty input stands for all of these. */
static const char *const examples[] = {
	"{\"command\": \"status\"}\n",
	"{\"command\": \"groups\"}\n",
	"{\"command\": \"ports\"}\r\n",
	"{\"command\": \"reload\"}",
	"{\"command\": \"handover\"}\n",
	"{\"command\": \"sweep\", \"reroute\": true}\n",
	"{\"command\": \"path\", \"from\": \"node-2\", \"to\": \"0x0002c90300000301\"}\n",
	"{\"command\": \"path\", \"from\": \"48\", \"to\": \"node-49:3\"}\n",
	"{\"command\": \"quarantine_clear\", \"port\": \"node-49:25\"}\n",
	"{\"command\": \"drain\", \"port\": \"node-49:25\"}\n",
	"{\"command\": \"undrain\", \"port\": \"0x31\"}\n",
	"{\"command\": \"drains\"}\n",
	"{\"command\": \"drill\", \"mode\": \"crash\", \"dry_run\": true}\n",
	"{\"command\": \"partition\", \"verb\": \"add\", \"pkey\": 5}\n",
	"{\"command\": \"partition_members\"}\n",
	"{\"command\": \"partition_export\"}\n",
	"{\"command\": \"cabling\"}\n",
	"{\"command\": \"baseline_load\", \"id\": 1, \"part\": 0, \"records\": \"CgA=\"}\n",
	"{\"command\": \"history\", \"since_us\": 1, \"node\": \"0x2\"}\n",
	"{\"topic\": \"history_page_request\", \"letter\": {\"file\": 1, \"after\": 2}}",
	"{\"command\": \"drill_report\"}\n",
	"{\"topic\": \"bulletin\", \"letter\": {\"alarms\": [{\"name\": \"a\", \"text\": \"b\"}]}}",
	"{\"topic\": \"drill_order\", \"letter\": {\"id\": \"1\", \"mode\": \"hang\"}}",
	"{\"topic\": \"drill_news\", \"letter\": {\"id\": \"1\", \"verdict\": \"PASS\"}}",
	"{\"topic\": \"reload_order\", \"letter\": {\"id\": 1}}",
	"{\"topic\": \"reload_outcome\", \"letter\": {\"id\": 1, \"refusal\": \"no\"}}",
};

static struct {
	char *folder, *config_path;
	struct command_line *command_line;
	struct config *config;
	struct daemon *daemon;
} served;

struct exchange {
	int fd;
	GString *answer;
};

static void copy_record(void *state, const struct change *change)
{
	g_assert_cmpint(state_apply(state, change), >=, 0);
}

static void copy_subnet(const struct state *to)
{
	const struct change_sink sink = { copy_record, (void *)to };
	void *fixture;

	fixture_set_up(&fixture);
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		list_records(((struct fixture *)fixture)->state, kind, &sink);
	fixture_tear_down(&fixture);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
			G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *place)
{
	return remove(path);
}

static void stop_daemon(void)
{
	daemon_free(served.daemon);
	config_free(served.config);
	command_line_free(served.command_line);
	nftw(served.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	g_free(served.config_path);
	g_free(served.folder);
}

static void start_daemon(void)
{
	served.folder = g_dir_make_tmp("twinsm-fuzz-XXXXXX", NULL);
	served.config_path = g_build_filename(served.folder, "conf", NULL);

	char *argv[] = { "twinsm", "-F", served.config_path, NULL };
	g_autofree char *text = g_strdup_printf(
		"state_dir %s/state\ncontrol_socket %s/control\nlog_file /dev/null\n"
		"partition_config_file (null)\nguid2lid_file (null)\n",
		served.folder, served.folder);
	int status;

	fake_umad_reset();
	fake.adapters[0] = (struct fake_adapter){ .name = "ib0", .guid = PORT_GUID(1) };
	g_assert_true(g_file_set_contents(served.config_path, text, -1, NULL));
	served.config = command_line_start(3, argv, &served.command_line, &status);
	g_assert_nonnull(served.config);
	served.daemon = daemon_new(served.config, served.command_line);
	g_assert_nonnull(served.daemon);
	copy_subnet(twin_state(served.daemon->twin));
	g_assert_false(atexit(stop_daemon));
}

static void poll_nothing(G_GNUC_UNUSED void *context)
{
}

static bool is_answered(void *context)
{
	struct exchange *exchange = context;
	char block[BUFSIZ];
	ssize_t size;

	while ((size = recv(exchange->fd, block, sizeof block, MSG_DONTWAIT)) > 0)
		g_string_append_len(exchange->answer, block, size);
	return !size || errno != EAGAIN;
}

static void require_well_formed(const GString *answer)
{
	json_auto_t *json = json_loadb(answer->str, answer->len, JSON_REJECT_DUPLICATES, NULL);
	const char *error = json_string_value(json_object_get(json, "error"));

	g_assert_cmpuint(json_object_size(json), ==, 1);
	g_assert_true(strchr(answer->str, '\n') == answer->str + answer->len - 1);
	count_outcome(!error);
	if (error)
		require_printable(error);
	else
		g_assert_nonnull(json_object_get(json, "result"));
}

static void ask(const uint8_t *data, size_t size)
{
	struct daemon *daemon = served.daemon;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	g_autoptr(GString) answer = g_string_new(NULL);
	struct exchange exchange = { socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), answer };

	peer_rpc_receive(daemon, data, size);
	g_strlcpy(address.sun_path, daemon->config->control_socket, sizeof address.sun_path);
	g_assert_no_errno(connect(exchange.fd, (struct sockaddr *)&address, sizeof address));
	g_assert_no_errno(send(exchange.fd, data, MIN(size, 2 * CONTROL_REQUEST_MAX), 0));
	g_assert_no_errno(shutdown(exchange.fd, SHUT_WR));
	event_loop_run(daemon->loop, daemon->runtime,
		       (struct loop_hooks){ &exchange, poll_nothing, is_answered });
	close(exchange.fd);
	require_well_formed(answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!served.daemon)
		start_daemon();
	if (size)
		ask(data, size);
	for (size_t i = 0; !size && i < G_N_ELEMENTS(examples); i++) {
		seed_save("control", examples[i], strlen(examples[i]));
		ask((const uint8_t *)examples[i], strlen(examples[i]));
	}
	return 0;
}
