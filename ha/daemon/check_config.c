#include "ha/daemon/check_config.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ha/daemon/api/listener.h"
#include "replication/io/pair_key.h"

struct summary {
	unsigned counts[SEVERITY_ERROR + 1];
	GPtrArray *losses; /* the names of the options that are not supported, each once */
	bool would_run, passes;
};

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

/* Loading leaves it out, so that no configuration holds the key. */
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

static void check_certificate(const struct config *config)
{
	g_autofree char *error = api_listener_check_certificate(config);

	if (error)
		findings_add(config->findings, SEVERITY_ERROR, "api_listen", 0, "%s", error);
}

static struct summary summarize(const struct config *config, bool is_strict)
{
	struct summary summary = { .losses = g_ptr_array_new_with_free_func(g_free) };

	EACH_ITEM(const struct finding, finding, config->findings) {
		g_autofree char *name = g_strndup(finding->cause, strcspn(finding->cause, " "));

		summary.counts[finding->severity]++;
		if (finding->severity == SEVERITY_UNSUPPORTED &&
		    !g_ptr_array_find_with_equal_func(summary.losses, name, g_str_equal, NULL))
			g_ptr_array_add(summary.losses, g_steal_pointer(&name));
	}

	bool has_doubts = summary.counts[SEVERITY_WARNING] || summary.counts[SEVERITY_UNSUPPORTED];

	summary.would_run = !summary.counts[SEVERITY_ERROR];
	summary.passes = summary.would_run && !(is_strict && has_doubts);
	return summary;
}

/* A verdict that nothing got is left out, so that a search for its name finds nothing. */
static void print_counts(const unsigned *counts)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (int severity = SEVERITY_ERROR; severity >= SEVERITY_HONOURED; severity--) {
		bool is_noun = severity == SEVERITY_ERROR || severity == SEVERITY_WARNING;

		if (counts[severity])
			g_string_append_printf(text, "%s%u %s%s", text->len ? ", " : "",
					       counts[severity], severity_name(severity),
					       is_noun && counts[severity] > 1 ? "s" : "");
	}
	printf("\nSummary: %s.\n", text->len ? text->str : "nothing is set");
}

static void print_text(const struct config *config, const struct summary *summary)
{
	print_findings(stdout, config, SEVERITY_HONOURED);
	print_counts(summary->counts);
	for (unsigned i = 0; i < summary->losses->len; i++)
		printf("%s%s%s",
		       i ? ", " : "The site would lose: ", (const char *)summary->losses->pdata[i],
		       i + 1 == summary->losses->len ? ".\n" : "");
	if (!summary->would_run)
		puts("twinsm would refuse this configuration.");
	else if (!summary->passes)
		puts("twinsm would run with this configuration, but --strict fails it.");
	else
		puts("twinsm would run with this configuration.");
}

static json_t *finding_json(const struct finding *finding)
{
	return json_pack("{ss ss so ss ss}", "severity", severity_name(finding->severity), "file",
			 finding->file, "line",
			 finding->line ? json_integer(finding->line) : json_null(), "cause",
			 finding->cause, "text", finding->text);
}

static void print_json(const struct config *config, const struct summary *summary)
{
	json_t *counts = json_object(), *losses = json_array(), *findings = json_array();
	json_auto_t *report = json_pack("{sb sb so so so}", "would_run", summary->would_run,
					"passes", summary->passes, "summary", counts, "losses",
					losses, "findings", findings);

	for (int severity = SEVERITY_ERROR; severity >= SEVERITY_HONOURED; severity--)
		json_object_set_new(counts, severity_name(severity),
				    json_integer(summary->counts[severity]));
	EACH_ITEM(const char, name, summary->losses)
		json_array_append_new(losses, json_string(name));
	EACH_ITEM(const struct finding, finding, config->findings)
		json_array_append_new(findings, finding_json(finding));
	json_dumpf(report, stdout, JSON_INDENT(2));
	putchar('\n');
}

int check_config(const struct config *config, bool as_json, bool is_strict)
{
	if (config->ha_peer && config->ha_key_file)
		check_key_file(config);
	if (config->api_listen && config->api_cert_file && config->api_key_file)
		check_certificate(config);
	findings_sort(config->findings);

	struct summary summary = summarize(config, is_strict);

	if (as_json)
		print_json(config, &summary);
	else
		print_text(config, &summary);
	g_ptr_array_unref(summary.losses);
	return summary.passes ? EXIT_SUCCESS : EXIT_FAILURE;
}
