/* What the test adapter's driver and its firmware say to each other, through /dev/sim_hca. */
#pragma once

#include <linux/types.h>

enum message_kind {
	MESSAGE_PORT,	   /* to the driver: struct port_view. The first creates the device */
	MESSAGE_PACKET,	   /* either way */
	MESSAGE_LOCAL_SMP, /* a directed SMP of no hops; then its response, or nothing */
	MESSAGE_IS_SM,	   /* from the driver */
};

enum {
	PAYLOAD_MAX = 4096,
	GRH_SIZE = 40,
	VIEW_PKEYS = 64,
	VIEW_GUIDS = 16,
};

/* One read or write carries one message, cut after `length` bytes of payload. */
struct message {
	__u32 kind;
	__u32 events; /* with MESSAGE_PORT: a bit for each enum ib_event_type to raise */
	__u32 is_sm;
	__u32 source_qp, destination_qp, qkey;
	__u16 slid, dlid, pkey, length;
	__u8 sl, has_grh, grh[GRH_SIZE];
	__u8 payload[PAYLOAD_MAX];
};

#define MESSAGE_HEADER __builtin_offsetof(struct message, payload)

/* The numbers are big-endian, and `info` is PortInfo. */
struct port_view {
	char name[64];
	__u8 node_guid[8], info[64], pkeys[VIEW_PKEYS * 2], guids[VIEW_GUIDS * 8];
};
