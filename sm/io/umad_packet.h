/* One MAD across the ib_umad interface, either way. Neither function waits. */
#pragma once

#include "sm/io/umad_device.h"

/* Far above the longest request, a MultiPathRecord of 4 KiB. */
#define UMAD_MESSAGE_MAX (64U << 10)

/*
 * Returns 0 and a packet that lives in `scratch`; -EAGAIN if nothing waits; -EBADMSG having thrown
 * one away; or any other negative errno if the device is gone.
 */
int umad_packet_read(int fd, GByteArray *scratch, struct mad_packet *packet);
/* Returns 0 or a negative errno. */
int umad_packet_write(const struct umad_agent *agent, GByteArray *scratch,
		      const struct mad_packet *packet);
