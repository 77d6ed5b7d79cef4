#include "sm/io/umad_packet.h"

#include <errno.h>
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>
#include <string.h>

static struct mad_address address_from_umad(const ib_mad_addr_t *from)
{
	struct mad_address address = {
		.lid = be16toh(from->lid),
		.qpn = be32toh(from->qpn),
		.sl = from->sl,
		.path_bits = from->path_bits,
		.pkey_index = from->pkey_index,
		.has_grh = from->grh_present,
	};

	if (address.has_grh) {
		address.gid_index = from->gid_index;
		address.hop_limit = from->hop_limit;
		address.traffic_class = from->traffic_class;
		address.flow_label = be32toh(from->flow_label);
		address.gid.prefix = be64toh(from->ib_gid.global.subnet_prefix);
		address.gid.guid = be64toh(from->ib_gid.global.interface_id);
	}
	return address;
}

/* Not umad_set_grh, which leaves out the GID index. */
static ib_mad_addr_t address_to_umad(const struct mad_address *from)
{
	return (ib_mad_addr_t){
		.lid = htobe16(from->lid),
		.qpn = htobe32(from->qpn),
		.qkey = htobe32(from->qpn ? UMAD_QKEY : 0),
		.sl = from->sl,
		.path_bits = from->path_bits,
		.pkey_index = from->pkey_index,
		.grh_present = from->has_grh,
		.gid_index = from->gid_index,
		.hop_limit = from->hop_limit,
		.traffic_class = from->traffic_class,
		.flow_label = htobe32(from->flow_label),
		.ib_gid.global = { htobe64(from->gid.prefix), htobe64(from->gid.guid) },
	};
}

static void *make_room(GByteArray *scratch, size_t mad_length)
{
	size_t size = sizeof(ib_user_mad_t) + MAX(mad_length, MAD_SIZE);

	if (scratch->len < size)
		g_byte_array_set_size(scratch, size);
	return scratch->data;
}

/* A message that does not fit blocks all behind it until it has been read whole. */
static int discard(int fd, int length)
{
	g_autofree void *room = g_malloc(umad_size() + length);
	int result = umad_recv(fd, room, &length, 0);

	return result < 0 ? result : -EBADMSG;
}

int umad_packet_read(int fd, GByteArray *scratch, struct mad_packet *packet)
{
	ib_user_mad_t *umad = make_room(scratch, UMAD_MESSAGE_MAX);
	int length = UMAD_MESSAGE_MAX;
	int result = umad_recv(fd, umad, &length, 0);

	if (result == -ENOSPC)
		result = discard(fd, length);
	if (result < 0)
		return result == -EINTR ? -EAGAIN : result;
	if (length < MAD_HEADER_SIZE || (umad->status && umad->status != ETIMEDOUT))
		return -EBADMSG;
	*packet = (struct mad_packet){
		.address = address_from_umad(&umad->addr),
		.bytes = umad_get_mad(umad),
		/* ibsim returns all of a lost MAD, and Linux only its header. */
		.length = umad->status ? MAD_HEADER_SIZE : length,
		.timed_out = umad->status,
	};
	return 0;
}

int umad_packet_write(const struct umad_agent *agent, GByteArray *scratch,
		      const struct mad_packet *packet)
{
	G_STATIC_ASSERT(sizeof(ib_user_mad_t) == MAD_HEADROOM);
	/* ibsim reads a whole MAD, however short the message. */
	bool in_place = packet->has_headroom && packet->length >= MAD_SIZE;
	ib_user_mad_t *umad = in_place ? (void *)(packet->bytes - MAD_HEADROOM)
				       : make_room(scratch, packet->length);

	*umad = (ib_user_mad_t){ .addr = address_to_umad(&packet->address) };
	if (!in_place)
		memcpy(umad_get_mad(umad), packet->bytes, packet->length);
	if (umad_send(agent->fd, agent->id, umad, (int)packet->length, (int)packet->timeout_ms,
		      packet->retries))
		return -errno; /* the result is -EIO whatever went wrong */
	return 0;
}
