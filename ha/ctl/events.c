#include "ha/ctl/ctl.h"
#include "ha/daemon/recent_events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DAY_S 86400

/* Such as 90s or 1h30m. */
static GDateTime *parse_age(const char *text, GDateTime *now)
{
	static const char units[] = "smhdw";
	static const unsigned unit_s[] = { 1, 60, 3600, DAY_S, 7 * DAY_S };
	double age_s = 0;

	do {
		char *unit;
		double count = (double)g_ascii_strtoull(text, &unit, 10);

		if (!g_ascii_isdigit(*text) || !*unit || !strchr(units, *unit))
			return NULL;
		age_s += count * unit_s[strchr(units, *unit) - units];
		text = unit + 1;
	} while (*text);
	return g_date_time_add_seconds(now, -MIN(age_s, (double)g_date_time_to_unix(now)));
}

static GDateTime *parse_date(const char *text)
{
	static const char *const endings[] = { "", ":00", "T00:00:00" };
	g_autoptr(GTimeZone) zone = g_time_zone_new_local();
	/* GLib wants the seconds, before any Z. */
	bool is_utc = g_str_has_suffix(text, "Z");

	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
		g_autofree char *whole = g_strdup_printf("%.*s%s%s", (int)strlen(text) - is_utc,
							 text, endings[i], is_utc ? "Z" : "");
		GDateTime *date = g_date_time_new_from_iso8601(whole, zone);

		if (date)
			return date;
	}
	return NULL;
}

/* The first such time after `since`, or without that the latest that has passed. */
static GDateTime *parse_time_of_day(const char *text, GDateTime *now, GDateTime *since)
{
	GDateTime *found = NULL;

	for (int days = -2; days <= 2 && strchr(text, ':'); days++) {
		g_autoptr(GDateTime) shifted = g_date_time_add_days(since ? since : now, days);
		g_autofree char *day = shifted ? g_date_time_format(shifted, "%F") : NULL;
		g_autofree char *whole = g_strconcat(day ? day : "", "T", text, NULL);
		g_autoptr(GDateTime) date = parse_date(whole);

		if (date && since && g_date_time_compare(date, since) >= 0)
			return g_steal_pointer(&date);
		if (date && !since && g_date_time_compare(date, now) <= 0) {
			g_clear_pointer(&found, g_date_time_unref);
			found = g_steal_pointer(&date);
		}
	}
	return found;
}

static GDateTime *parse_time(const char *text, GDateTime *since)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	GDateTime *date = text ? parse_age(text, now) : NULL;

	if (text && !date)
		date = parse_date(text);
	return date || !text ? date : parse_time_of_day(text, now, since);
}

static json_t *date_json(GDateTime *date, GTimeSpan later_us)
{
	return date ? json_integer(g_date_time_to_unix(date) * G_USEC_PER_SEC +
				   g_date_time_get_microsecond(date) + later_us)
		    : NULL;
}

int run_events(const struct invocation *invocation)
{
	const char *since_text = flag_value(invocation, FLAG_SINCE);
	const char *until_text = flag_value(invocation, FLAG_UNTIL);
	const char *node = flag_value(invocation, FLAG_NODE);
	g_autoptr(GDateTime) since = parse_time(since_text, NULL);
	g_autoptr(GDateTime) until = parse_time(until_text, since);
	bool is_plain = !(invocation->flags & ~FLAG_JSON);

	if ((since_text && !since) || (until_text && !until))
		return ctl_misused(g_strdup_printf(
			"\"%s\" is no time; give one like 90s, 1h, 2d, 03:12 or \"2026-03-01 "
			"03:12\"",
			since_text && !since ? since_text : until_text));
	if (since && until && g_date_time_compare(since, until) > 0)
		return ctl_misused(g_strdup("--until is before --since"));

	/* Times are shown to the millisecond, and --until takes in the lines that show its own. */
	char *error = NULL;
	json_auto_t *rows = ctl_call(invocation->socket_path,
				     json_pack("{s:s, s:o*, s:o*, s:o*, s:i}", "command", "history",
					       "since_us", date_json(since, 0), "until_us",
					       date_json(until, G_TIME_SPAN_MILLISECOND - 1),
					       "node", node ? text_json(node) : NULL, "last",
					       is_plain ? EVENTS_KEPT : 0),
				     &error);

	/* A daemon with a failing disk, or of an older release, still has its latest lines. */
	if (!rows && is_plain && !errno) {
		g_clear_pointer(&error, g_free);
		rows = ctl_call(invocation->socket_path, ctl_request("events"), &error);
	}
	if (!rows)
		return ctl_fail(error);
	print_rows(invocation,
		   COLUMNS({ "TIME", "time" }, { "HEAD", "head" }, { "LEVEL", "level" },
			   { "EVENT", "event" }, { "WHAT HAPPENED", "text" }),
		   rows);
	return EXIT_SUCCESS;
}
