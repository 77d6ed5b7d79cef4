#include "ha/daemon/json_members.h"
#include "ha/daemon/listings/listing.h"
#include "ha/daemon/status_report.h"
#include "sm/base/alarm.h"

/* Every alarm that there is, raised or not. NOLINTNEXTLINE(readability-non-const-parameter) */
bool list_alarms(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	if (*owner >= LINKER_SET_SIZE(alarms))
		return false;

	const struct alarm *alarm = LINKER_SET_AT(alarms, *owner);
	json_auto_t *standing = standing_alarms(daemon);
	const char *text = member_text(alarm_among(standing, alarm->name), "text");

	json_array_append_new(rows, json_pack("{s:s, s:s, s:b, s:s?, s:s}", "name", alarm->name,
					      "scope", alarm_scope_text(alarm), "raised",
					      text != NULL, "text", text, "advice", alarm->advice));
	return true;
}
