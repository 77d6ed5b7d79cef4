/* The output of ibnetdiscover, or a net file of ibsim, as the state that discovery would make. */
#pragma once

#include "sm/config/source.h"
#include "sm/model/state.h"

/* A four-level tree with all 49,151 LIDs in use takes about 50 MiB and 400,000 ports. */
#define DUMP_MAX_SIZE (256 * MIB)
#define DUMP_MAX_PORTS (1U << 20)

/*
 * Returns nodes, ports and links, but no endports or tables; or NULL, with one error among the
 * findings. *origin, unless that is NULL, gets the end port from which the dump was made, or NULL.
 * The caller keeps to DUMP_MAX_SIZE and refuses NUL bytes.
 *
 * What a dump does not say is assumed:
 *  - A port with a cable is Active, and can do only its active width and speed. FDR10 reads as QDR,
 *    as it does in PortInfo. A net file has 4x SDR, and no LIDs.
 *  - Every link has an MTU of 4096 and, unless the dump was made with --full, 8 data VLs.
 *  - An end port has the default prefix, no SM's LID, 128 P_Keys (8 on a switch) and 32 GUIDs.
 *  - A switch has room for every LID and MLID, and can enforce 32 partitions at each port.
 *  - Where GUIDs are lacking, nodes are numbered and a port's GUID is its node's plus its number.
 */
struct state *dump_read(struct source *source, const struct port **origin);
