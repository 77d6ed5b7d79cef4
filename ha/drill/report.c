#include "ha/drill/report.h"

struct difference {
	enum drill_subject subject;
	uint32_t key;
	char *text;
};

static void free_difference(void *difference)
{
	g_free(((struct difference *)difference)->text);
	g_free(difference);
}

void drill_report_init(struct drill_report *report, struct drill_request request)
{
	*report =
		(struct drill_report){ request, .faults = g_ptr_array_new_with_free_func(g_free) };
}

void drill_report_clear(struct drill_report *report)
{
	g_clear_pointer(&report->reason, g_free);
	g_clear_pointer(&report->faults, g_ptr_array_unref);
	g_queue_clear_full(&report->differences, free_difference);
}

bool drill_report_check(struct drill_report *report, enum drill_subject subject, bool is_sound)
{
	report->tallies[subject].checked++;
	return !is_sound;
}

/* Takes the text. */
static void add_fault(struct drill_report *report, enum drill_subject subject, char *text)
{
	report->tallies[subject].faults++;
	if (report->faults->len < DRILL_FAULTS_LISTED)
		g_ptr_array_add(report->faults, text);
	else
		g_free(text);
}

void drill_report_describe(struct drill_report *report, enum drill_subject subject, uint32_t key,
			   const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct difference difference = { subject, key, g_strdup_vprintf(format, arguments) };
	va_end(arguments);

	if (key)
		g_queue_push_tail(&report->differences, g_memdup2(&difference, sizeof difference));
	else
		add_fault(report, subject, difference.text);
}

void drill_report_resolve(struct drill_report *report, GHashTable *keys, unsigned limit)
{
	for (unsigned i = 0; i < limit && report->differences.length; i++) {
		struct difference *difference = g_queue_pop_head(&report->differences);

		if (g_hash_table_contains(keys, GUINT_TO_POINTER(difference->key)))
			report->tallies[difference->subject].withdrawn++;
		else
			add_fault(report, difference->subject, g_steal_pointer(&difference->text));
		free_difference(difference);
	}
}

const char *drill_mode_name(enum drill_mode mode)
{
	static const char *const names[] = { "handover", "crash", "hang" };

	return names[mode];
}

enum drill_mode drill_mode_named(const char *name)
{
	enum drill_mode mode = 0;

	while (mode < DRILL_MODES && g_strcmp0(drill_mode_name(mode), name))
		mode++;
	return mode;
}

const char *drill_phase_name(enum drill_phase phase)
{
	static const char *const names[] = {
		"reading the fabric",
		"reading the SA's records",
		"querying the SA",
		"failing over",
		"waiting for the hosts to move, and for the old master to stand by",
		"verifying the SA's records",
		"verifying the fabric",
		"setting aside what hosts asked for meanwhile",
	};

	return names[phase];
}

const char *drill_result_name(enum drill_result result)
{
	static const char *const names[] = { "RUNNING", "REFUSED", "READY", "PASS", "FAIL" };

	return names[result];
}

const char *drill_subject_name(enum drill_subject subject)
{
	static const char *const names[] = {
		"reachable",	    "moved", "reregistered", "lids",	    "routes",
		"multicast_routes", "pkeys", "groups",	     "alias_guids", "services",
		"subscriptions",
	};

	return names[subject];
}
