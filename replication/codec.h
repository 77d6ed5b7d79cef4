/* Changes as bytes, for the peer and for the disk. */
#pragma once

#include "sm/model/state.h"

/* Appends one change. What accumulates is a Changes message of proto/state.proto. */
void codec_append(GByteArray *bytes, const struct change *change);

/*
 * Hands each change of a Changes message to the sink, skipping kinds that this release does not
 * know. Returns how many there were, those included, or -EBADMSG having handed over none or some.
 */
MUST_CHECK int codec_decode(const uint8_t *bytes, size_t size, const struct change_sink *sink);
/* The same, and sets the flag if it has skipped a change that its writer does not call optional. */
MUST_CHECK int codec_decode_all(const uint8_t *bytes, size_t size, const struct change_sink *sink,
				bool *has_missed);

/* Appends bytes that are equal exactly for records of one kind that have the same key. */
void codec_append_key(GByteArray *bytes, const struct change *change);

const char *codec_kind_name(enum record_kind kind);

/* Fields are only ever added, so two releases both know the first of them. */
unsigned codec_field_count(enum record_kind kind);
uint64_t codec_hash(const struct change *change, unsigned field_count);

/* For the tests: whether the codec's table and the .proto file list the same fields. */
bool codec_matches_proto(enum record_kind kind);
