#include "ha/drill/report.h"

void drill_report_init(struct drill_report *report, struct drill_order order)
{
	*report = (struct drill_report){ order, .faults = g_ptr_array_new_with_free_func(g_free) };
}

void drill_report_clear(struct drill_report *report)
{
	g_clear_pointer(&report->reason, g_free);
	g_clear_pointer(&report->faults, g_ptr_array_unref);
}

bool drill_report_check(struct drill_report *report, enum drill_subject subject, bool is_sound)
{
	report->tallies[subject].checked++;
	report->tallies[subject].faults += !is_sound;
	return !is_sound && report->faults->len < DRILL_FAULTS_LISTED;
}

void drill_report_describe(struct drill_report *report, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_ptr_array_add(report->faults, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

const char *drill_mode_name(enum drill_mode mode)
{
	static const char *const names[] = { "handover", "crash", "hang" };

	return names[mode];
}

const char *drill_phase_name(enum drill_phase phase)
{
	static const char *const names[] = {
		"reading the fabric",
		"reading the SA's records",
		"querying the SA",
		"failing over",
		"waiting for the old master to return as standby",
		"verifying the SA's records",
		"verifying the fabric",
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
