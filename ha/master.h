/* One term as master: the SM, its log, and what decides whether it may send and commit. */
#pragma once

#include "ha/lease.h"
#include "ha/merge.h"

/* DO_BEGIN_TERM. `sender` has sent HANDOVER, or is zero. `replies` is as in sm_setup. */
struct master *master_new(const struct ha *ha, struct lease *lease, struct merge *merge,
			  uint64_t sender, struct reply_cache *replies);
/* DO_END_TERM. */
void master_free(struct master *master);

struct role_event master_step(struct master *master, bool standby_is_ready);
/* The process has stalled, or acts as if it had: another master may have its requests by now. */
void master_note_stall(struct master *master);
/* The other twin has heard nothing of us for nearly the dead time, and then `overdue_us` more. */
void master_note_silence(struct master *master, uint64_t overdue_us);
/* In the step of an edit, so that the disks get the revision in one write with it. */
void master_note_edit(const struct master *master);
/* Somebody has sent a Get(SMInfo); or, from this GUID, HANDOVER. */
void master_note_poll(struct master *master);
void master_note_handover(struct master *master, uint64_t guid);

void master_receive_sa(struct master *master, const struct mad_packet *packet);
/* A request from this LID has reached the standby. */
void master_note_unmoved(struct master *master, uint16_t lid);
/* Returns whether they could be read. */
bool master_receive_divergent_writes(struct master *master, ProtobufCBinaryData changes);

struct sm *master_sm(const struct master *master);
/* NULL for a single SM, and for a master that is NULL. */
struct leader *master_leader(const struct master *master);
struct takeover master_takeover(const struct master *master);
bool master_has_moved_hosts(const struct master *master);
bool master_sees_another(const struct master *master);
bool master_sees_as_master(const struct master *master, const struct remote_sm *sm);
struct master_report master_report(const struct master *master);

/* Takes the next step in changing the shared configuration. */
struct role_event master_reconfigure(struct master *master);
void master_change_config(struct master *master, const struct config_change *change);
bool master_is_reconfiguring(const struct master *master);
