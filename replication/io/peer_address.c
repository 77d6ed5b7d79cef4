#include "replication/io/peer_address.h"

#include "replication/io/address.h"
#include "sm/base/log.h"

#define LOOK_UP_EVERY_MS 1000

LOG_EVENT(peer_unresolved, LEVEL_WARNING, 2);

struct peer_address {
	uv_loop_t *loop;
	struct runtime *runtime;
	char *text;
	uv_getaddrinfo_t lookup;
	uint64_t next_lookup_ms; /* NEVER while one is out */
	bool has_failed;
	struct addrinfo *addresses, *next;
};

static void on_resolved(uv_getaddrinfo_t *lookup, int status, struct addrinfo *addresses)
{
	struct peer_address *peer = lookup->data;

	peer->next_lookup_ms = uv_now(peer->loop) + LOOK_UP_EVERY_MS;
	if (status && !peer->has_failed)
		log_emit(peer->runtime, &peer_unresolved, "cannot resolve ha_peer %s: %s",
			 peer->text, uv_strerror(status));
	peer->has_failed = status;
	if (status)
		return;
	uv_freeaddrinfo(peer->addresses);
	peer->addresses = addresses;
	peer->next = NULL;
}

static void look_up(struct peer_address *peer)
{
	int status = address_resolve(peer->loop, &peer->lookup, on_resolved, peer->text);

	peer->next_lookup_ms = NEVER;
	if (status)
		on_resolved(&peer->lookup, status, NULL);
}

struct peer_address *peer_address_new(uv_loop_t *loop, struct runtime *runtime,
				      const char *host_and_port)
{
	struct peer_address *peer = g_new0(struct peer_address, 1);

	peer->loop = loop;
	peer->runtime = runtime;
	peer->text = g_strdup(host_and_port);
	peer->lookup.data = peer;
	look_up(peer);
	return peer;
}

void peer_address_free(struct peer_address *peer)
{
	uv_freeaddrinfo(peer->addresses);
	g_free(peer->text);
	g_free(peer);
}

const struct sockaddr *peer_address_next(struct peer_address *peer)
{
	const struct addrinfo *address = peer->next ? peer->next : peer->addresses;

	peer->next = address ? address->ai_next : NULL;
	/* Only when all have been tried, or one that never answers would hide the rest. */
	if (!peer->next && uv_now(peer->loop) >= peer->next_lookup_ms)
		look_up(peer);
	return address ? address->ai_addr : NULL;
}

const char *peer_address_text(const struct peer_address *peer)
{
	return peer->text;
}
