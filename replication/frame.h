/* Frames of proto/peer.proto. */
#pragma once

#include "proto/peer.pb-c.h"
#include "replication/io_ops.h"

void frame_send(const struct peer_link *link, const Pb__Frame *frame);

/* FRAME_SEND(link, ACK, ack, &ack) */
#define FRAME_SEND(link, NAME, name, body)                                                         \
	frame_send(link, &(Pb__Frame){ PROTOBUF_C_MESSAGE_INIT(&pb__frame__descriptor),            \
				       PB__FRAME__BODY_##NAME, .name = (body) })

/* Opens the initializer of a message: Pb__Ack ack = { MESSAGE(ack), .index = 1 }. */
#define MESSAGE(name) PROTOBUF_C_MESSAGE_INIT(&pb__##name##__descriptor)

static inline ProtobufCBinaryData frame_bytes(const GByteArray *bytes)
{
	return (ProtobufCBinaryData){ bytes->len, bytes->data };
}
