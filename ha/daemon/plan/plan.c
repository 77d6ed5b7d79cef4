#include "ha/daemon/plan/plan.h"

#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/config_files.h"
#include "ha/daemon/dump_file.h"
#include "ha/daemon/event_loop.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/plan/live_fabric.h"
#include "ha/daemon/plan/report.h"
#include "sm/base/text.h"
#include "sm/io/run_both.h"
#include "sm/model/names.h"
#include "sm/plan/routing/lfts_text.h"
#include "sm/survey/survey.h"

#include <errno.h>
#include <stdlib.h>

static uint64_t now_us(G_GNUC_UNUSED void *context)
{
	return event_loop_now_us();
}

static void send_mad(void *context, const struct mad_packet *packet)
{
	umad_port_send(((struct live_fabric *)context)->port, packet);
}

/* Its lines would tell of changes that are not made. */
static void drop_log_line(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const struct log_line *line)
{
}

struct runtime *plan_runtime_new(struct live_fabric *fabric)
{
	return runtime_new(&(struct platform){ fabric, now_us, send_mad, .write_log = drop_log_line,
					       .run_both = run_both_on_threads },
			   g_random_int());
}

/* The port that the site names, else the one that the dump was made from, else any. */
static uint64_t choose_own_guid(const struct dry_run_setup *setup, const struct port *origin)
{
	if (state_port_by_guid(setup->state, setup->config->guid))
		return setup->config->guid;
	if (origin)
		return origin->guid;
	EACH_NODE(node, setup->state)
		EACH_PORT(port, node)
			if (port->guid && port->far)
				return port->guid;
	EACH_SWITCH(node, setup->state)
		return node->ports->guid;
	return 0;
}

static char *read_dump(const char *path, struct dry_run_setup *setup)
{
	const struct port *origin = NULL;
	char *error = NULL;

	setup->state = dump_file_read(path, &origin, &error);
	if (!setup->state)
		return error;
	survey_take_lids(setup->state);
	setup->own_guid = choose_own_guid(setup, origin);
	return setup->own_guid ? NULL : g_strdup_printf("%s: it has no switch and no cable", path);
}

/* All are looked up before any is unplugged, by the LIDs that they have after the start. */
static char *add_failure(struct dry_run *run, const GPtrArray *without, json_t *report)
{
	const struct config *config = run->setup.config;
	g_autoptr(GPtrArray) ports = g_ptr_array_new();
	g_autofree char *error = NULL;

	EACH_ITEM(const char, words, without) {
		const struct port *port = port_lookup(config, run->setup.state, words, &error);

		if (!port)
			return g_strconcat("--without: ", error, NULL);
		if (port->number && !port->far)
			return g_strdup_printf("--without: %s has no cable",
					       port_name(config, port).text);
		g_ptr_array_add(ports, (void *)port);
	}

	json_t *names = json_array();

	EACH_ITEM(const struct port, port, ports)
		json_array_append_new(
			names, json_string(port->number ? cable_name(config, port).text
							: node_name(config, port->node).text));
	EACH_ITEM(const struct port, port, ports)
		dry_run_unplug(run, port);
	dry_run_repair(run);
	plan_json_add_failure(report, run, names);
	return NULL;
}

static char *write_lfts(const struct dry_run *run, const char *path)
{
	FILE *file = fopen(path, "we");
	g_autoptr(GString) text = g_string_new(NULL);
	int error = file ? 0 : errno;

	for (size_t at = 0; !error && at < run->plan->switch_count; at++) {
		lfts_text_append(g_string_truncate(text, 0), run->setup.config, run->setup.state,
				 state_node(run->setup.state, run->plan->switches[at].guid));
		error = fputs(text->str, file) == EOF ? errno : 0;
	}
	if (file && fclose(file) != 0)
		error = errno;
	return error ? g_strdup_printf("%s: cannot be written: %s", path, g_strerror(error)) : NULL;
}

static char *report_on(const struct dry_run_setup *setup, unsigned unread,
		       const struct plan_request *request, int *status)
{
	struct dry_run *run = dry_run_new(setup);
	json_auto_t *report = plan_json(run, unread);
	char *error = request->without->len ? add_failure(run, request->without, report) : NULL;

	if (!error && request->lfts_path)
		error = write_lfts(run, request->lfts_path);
	dry_run_free(run);
	if (error)
		return error;
	if (request->as_json) {
		json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
		putchar('\n');
	} else {
		g_autofree char *summary = plan_summary(report);

		fputs(summary, stdout);
	}
	*status =
		g_str_equal(member_text(report, "verdict"), "refused") ? EXIT_GUARD : EXIT_SUCCESS;
	return NULL;
}

int plan_print(const struct config *config, const struct plan_request *request)
{
	struct live_fabric fabric = { 0 };
	struct dry_run_setup setup = { plan_runtime_new(&fabric), config,
				       request->dump_path ? NULL : state_new(),
				       .source = request->dump_path ? SOURCE_DUMP : SOURCE_SURVEY };
	g_autofree char *error = request->dump_path ? read_dump(request->dump_path, &setup)
						    : live_fabric_read(&fabric, &setup);
	int status = EXIT_FAILURE;

	if (!error)
		error = report_on(&setup, fabric.unread, request, &status);
	if (error) {
		g_autofree char *shown = text_printable(error);

		fprintf(stderr, "twinsm: %s\n", shown);
	}
	g_clear_pointer(&setup.state, state_free);
	runtime_free(setup.runtime);
	return status;
}
