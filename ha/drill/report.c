#include "ha/drill/report.h"

struct suspect {
	enum drill_subject subject;
	uint32_t mark;
	char *text;
};

static void free_suspect(void *suspect)
{
	g_free(((struct suspect *)suspect)->text);
	g_free(suspect);
}

void drill_report_init(struct drill_report *report, struct drill_order order)
{
	*report = (struct drill_report){ order, .faults = g_ptr_array_new_with_free_func(g_free) };
}

void drill_report_clear(struct drill_report *report)
{
	g_clear_pointer(&report->reason, g_free);
	g_clear_pointer(&report->faults, g_ptr_array_unref);
	g_queue_clear_full(&report->suspects, free_suspect);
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

void drill_report_describe(struct drill_report *report, enum drill_subject subject, uint32_t mark,
			   const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	struct suspect suspect = { subject, mark, g_strdup_vprintf(format, arguments) };
	va_end(arguments);

	if (mark)
		g_queue_push_tail(&report->suspects, g_memdup2(&suspect, sizeof suspect));
	else
		add_fault(report, subject, suspect.text);
}

void drill_report_settle(struct drill_report *report, GHashTable *marks, unsigned limit)
{
	for (unsigned i = 0; i < limit && report->suspects.length; i++) {
		struct suspect *suspect = g_queue_pop_head(&report->suspects);

		if (g_hash_table_contains(marks, GUINT_TO_POINTER(suspect->mark)))
			report->tallies[suspect->subject].withdrawn++;
		else
			add_fault(report, suspect->subject, g_steal_pointer(&suspect->text));
		free_suspect(suspect);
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

const char *drill_verdict_name(enum drill_verdict verdict)
{
	static const char *const names[] = { "RUNNING", "REFUSED", "READY", "PASS", "FAIL" };

	return names[verdict];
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
