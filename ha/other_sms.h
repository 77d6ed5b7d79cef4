/* A master's dealings with the other SMs on its fabric (IBA 14.4.1), its twin among them. */
#pragma once

#include "ha/authority.h"

struct other_sms *other_sms_new(const struct ha *ha, struct sm *sm, struct authority *authority);
void other_sms_free(struct other_sms *others);

/* Polls them, and gives way to a better one: to the twin first, if it could take over quietly. */
struct role_event other_sms_step(struct other_sms *others, bool standby_is_ready);
void other_sms_observe(struct other_sms *others, const struct observation *observation);

/* Somebody has sent us a Get(SMInfo). */
void other_sms_note_poll(struct other_sms *others);
/* This SM has sent HANDOVER, and is to get ACKNOWLEDGE. */
void other_sms_acknowledge(struct other_sms *others, uint64_t guid);

/* Whether it has answered as master since we became one. */
bool other_sms_is_master(const struct other_sms *others, const struct remote_sm *sm);
bool other_sms_sees_master(const struct other_sms *others);
/* Fills in all but sees_peer and hosts_moved. */
void other_sms_report(const struct other_sms *others, struct master_report *report);
