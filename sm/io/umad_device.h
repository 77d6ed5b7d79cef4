/* A local port's device files. Opening and closing may block. */
#pragma once

#include "sm/base/util.h"
#include "sm/mad/mad.h"

enum {
	UMAD_DEVICE_MAX_FDS = 2,
};

/* Each includes the one before. */
enum umad_access {
	UMAD_READS,	     /* it takes no request, so another SM may hold the port */
	UMAD_TAKES_REQUESTS, /* but has not set IsSM, so the fabric does not know of it */
	UMAD_IS_SM,
};

struct umad_agent {
	int fd, id;
};

/*
 * Replaces a GUID of zero with that of the first port whose link is up, or of the only port.
 * Returns false while there are several and none has a link, since any may be the one with a cable.
 */
bool umad_device_choose(uint64_t *guid);
/*
 * Opens the port with that GUID or, given zero, the first whose link is up. Returns NULL and sets
 * *error, to be freed, if it cannot.
 */
struct umad_device *umad_device_open(uint64_t guid, enum umad_access access, char **error);
/* From UMAD_TAKES_REQUESTS to UMAD_IS_SM. Returns NULL, or what went wrong, to be freed. */
MUST_CHECK char *umad_device_set_is_sm(struct umad_device *device);
void umad_device_close(struct umad_device *device);

uint64_t umad_device_guid(const struct umad_device *device);
/* Such as "mlx5_0 port 1". */
const char *umad_device_name(const struct umad_device *device);

/* How many P_Key events the port has had since the last call, or -1 with no verbs device. */
int umad_device_take_pkey_events(struct umad_device *device);

/* There are two where an adapter has QP0 and QP1 on different devices. Past the last, -1. */
int umad_device_fd(const struct umad_device *device, unsigned index);
/* NULL for a class that has no agent. */
const struct umad_agent *umad_device_agent(const struct umad_device *device, uint8_t mgmt_class);
