#include "ha/drill/sa_client.h"

#include <string.h>

static void send_attempt(struct drill_env *env, struct sa_get *get)
{
	const struct mad_address address =
		gsi_address(state_endport(twin_state(env->twin), env->report.from_guid),
			    get->sm_lid, env->config->sm_sl, PKEY_DEFAULT);
	const struct sa_header header = {
		.mad = { MAD_BASE_VERSION, CLASS_SA, SA_CLASS_VERSION, METHOD_GET,
			 .attribute = get->attribute },
		.key = env->config->sa_key,
		.components = get->components,
	};
	uint8_t bytes[MAD_SIZE];

	wire_encode(&sa_header_layout, &header, bytes);
	memcpy(bytes + SA_HEADER_SIZE, get->record, SA_DATA_SIZE);
	mad_client_send(&env->sa_client, &get->mad, &address, bytes);
}

static void finish(struct sa_get *get, int status)
{
	get->done(get, status);
	g_free(get);
}

static void on_timeout(void *env, struct mad_request *request, bool may_retry)
{
	if (may_retry)
		send_attempt(env, (struct sa_get *)request);
	else
		finish((struct sa_get *)request, SA_UNANSWERED);
}

void sa_client_init(struct drill_env *env)
{
	mad_client_init(&env->sa_client, env->runtime, on_timeout, env);
}

void sa_client_send(struct drill_env *env, const struct sa_get *get)
{
	send_attempt(env, g_memdup2(get, sizeof *get));
}

bool sa_client_receive(struct drill_env *env, const struct mad_header *header, bool timed_out)
{
	struct mad_request *request = mad_client_match(&env->sa_client, header);

	if (!request)
		return false;
	if (timed_out) {
		mad_client_returned(&env->sa_client, request);
	} else {
		mad_client_remove(&env->sa_client, request);
		finish((struct sa_get *)request, header->status);
	}
	return true;
}
