#include "ha/daemon/drill_json.h"

#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "sm/model/names.h"

static json_t *ms_json(uint64_t us)
{
	return json_integer((json_int_t)DIV_ROUND_UP(us, US_PER_MS));
}

static json_t *summary_json(const json_t *report)
{
	const char *result = member_text_or(report, "verdict", "?");
	const char *mode = member_text_or(report, "mode", "?");

	if (member_text(report, "reason"))
		return json_sprintf("%s (%s): %s", result, mode, member_text(report, "reason"));
	if (member_is_true(report, "passed"))
		return json_sprintf("%s (%s): nothing changed, and the longest gap was %lld ms",
				    result, mode, member_number(report, "gap_ms"));
	if (!g_strcmp0(result, drill_result_name(DRILL_READY)))
		return json_sprintf("%s (%s): a drill would fail over from %s to %s", result, mode,
				    member_text_or(report, "from", "?"),
				    member_text_or(report, "to", "?"));
	return json_sprintf("%s (%s)", result, mode);
}

/* Takes the report, and returns it. */
static json_t *with_result(json_t *report, enum drill_result result, const char *reason)
{
	json_object_update_new(report,
			       json_pack("{s:s, s:b, s:s?}", "verdict", drill_result_name(result),
					 "passed", result == DRILL_PASSED, "reason", reason));
	json_object_set_new(report, "summary", summary_json(report));
	return report;
}

json_t *drill_json_requested(struct drill_request request, uint64_t id)
{
	return with_result(json_pack("{s:o, s:I, s:s, s:b}", "id", json_sprintf("%016" PRIx64, id),
				     "time_s", (json_int_t)(g_get_real_time() / G_USEC_PER_SEC),
				     "mode", drill_mode_name(request.mode), "dry_run",
				     request.is_dry_run),
			   DRILL_UNDECIDED, NULL);
}

json_t *drill_json_abandoned(const json_t *report, const char *reason)
{
	return with_result(json_deep_copy(report),
			   member_is_true(report, "dry_run") ? DRILL_REFUSED : DRILL_FAILED,
			   reason);
}

static json_t *tallies_json(const struct drill_report *report)
{
	json_t *tallies = json_object();

	for (enum drill_subject subject = 0; subject < DRILL_SUBJECTS; subject++)
		json_object_set_new(tallies, drill_subject_name(subject),
				    json_pack("{s:I, s:I, s:I}", "checked",
					      (json_int_t)report->tallies[subject].checked,
					      "faults", (json_int_t)report->tallies[subject].faults,
					      "withdrawn",
					      (json_int_t)report->tallies[subject].withdrawn));
	return tallies;
}

static json_t *head_json(const struct daemon *daemon, uint64_t guid)
{
	return guid ? json_string(guid_name(daemon->config, twin_state(daemon->twin), guid).text)
		    : json_null();
}

json_t *drill_json(const struct daemon *daemon, const struct drill_report *report)
{
	json_t *faults = json_array(), *phases = json_array();

	EACH_ITEM(const char, fault, report->faults)
		json_array_append_new(faults, json_string(fault));
	for (enum drill_phase phase = 0; report->result != DRILL_REFUSED && phase <= report->phase;
	     phase++)
		json_array_append_new(phases, json_string(drill_phase_name(phase)));
	return with_result(
		json_pack("{s:s, s:o, s:o, s:o, s:o, s:I, s:I, s:o, s:o, s:o}", "mode",
			  drill_mode_name(report->request.mode), "from",
			  head_json(daemon, report->from_guid), "to",
			  head_json(daemon, report->to_guid), "phases", phases, "gap_ms",
			  ms_json(report->longest_gap_us), "queries", (json_int_t)report->queries,
			  "failed_queries", (json_int_t)report->failed_queries, "ready_after_ms",
			  report->ready_after_us ? ms_json(report->ready_after_us) : json_null(),
			  "checks", tallies_json(report), "faults", faults),
		report->result, report->reason);
}
