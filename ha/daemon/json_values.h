/* How values are written in every JSON answer. Each function returns a new reference. */
#pragma once

#include "sm/base/alarm.h"
#include "sm/config/config.h"
#include "sm/model/state.h"

#include <jansson.h>

/* As text, since most JSON readers keep only 53 bits of a number. Zero is null. */
json_t *guid_json(uint64_t guid);
json_t *text_or_null(const char *text);
/* P_Keys, MLIDs and Q_Keys, which people know in hexadecimal. */
json_t *hex_json(uint32_t value);
/* In Gb/s, or null for zero: a speed that is not known. */
json_t *gbps_json(uint32_t mbps);
/* In bytes. */
json_t *mtu_json(uint8_t code);
/* RFC 3339, in UTC, to the millisecond. */
json_t *time_json(int64_t real_time_us);
/* A row that names the direction in which a cabled port sends. */
json_t *direction_json(const struct config *config, const struct port *port);
/* An array of strings, each made printable. */
json_t *texts_json(const GPtrArray *texts);
json_t *warnings_json(const struct config *config);

static inline const char *alarm_scope_text(const struct alarm *alarm)
{
	return alarm->scope == ALARM_PAIR ? "pair" : "fabric";
}

/* Takes the value, and writes it on one line. */
GString *json_to_text(json_t *value);
/* Takes the row, and appends it to the text of an array that is still open. NULL is left out. */
void json_append_row(GString *array, json_t *row);
