/* Logs each slow link once, and keeps an alarm raised while there is any. It watches the state. */
#pragma once

#include "sm/fabric/subnet.h"

struct slow_link_alarm *slow_link_alarm_new(struct subnet *subnet);
void slow_link_alarm_free(struct slow_link_alarm *alarm);
/* The links, or the options that force them, may have changed. */
void slow_link_alarm_review(struct slow_link_alarm *alarm);
