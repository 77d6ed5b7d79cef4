#include "ha/daemon/check_config.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "replication/io/pair_key.h"

static void print_findings(FILE *stream, const struct config *config, enum severity from)
{
	EACH_ITEM(const struct finding, finding, config->findings)
		if (finding->severity >= from)
			fprintf(stream, "%s: %s\n", severity_name(finding->severity),
				finding->text);
}

void check_config_print_problems(const struct config *config)
{
	print_findings(stderr, config, SEVERITY_WARNING);
}

/* Loading leaves it out, since a reload does not read the key again. */
static void check_key_file(const struct config *config)
{
	struct pair_key key;
	g_autofree char *error = pair_key_load(config->ha_key_file, &key);

	explicit_bzero(&key, sizeof key);
	if (error)
		findings_add(config->findings, SEVERITY_ERROR, "ha_key_file", 0, "%s", error);
	else
		findings_add(config->findings, SEVERITY_HONOURED, config->ha_key_file, 0,
			     "the key");
}

static void print_json(const struct config *config, bool would_run)
{
	json_t *findings = json_array();
	json_t *report = json_pack("{sb so}", "would_run", would_run, "findings", findings);

	EACH_ITEM(const struct finding, finding, config->findings)
		json_array_append_new(findings, json_pack("{ss ss}", "severity",
							  severity_name(finding->severity), "text",
							  finding->text));
	json_dumpf(report, stdout, JSON_INDENT(2));
	putchar('\n');
	json_decref(report);
}

int check_config(const struct config *config, bool as_json)
{
	if (config->ha_peer && config->ha_key_file)
		check_key_file(config);

	bool is_refused = findings_first_error(config->findings);

	if (as_json) {
		print_json(config, !is_refused);
	} else {
		print_findings(stdout, config, SEVERITY_HONOURED);
		puts(is_refused ? "twinsm would refuse this configuration."
				: "twinsm would run with this configuration.");
	}
	return is_refused ? EXIT_FAILURE : EXIT_SUCCESS;
}
