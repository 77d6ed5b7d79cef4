#include "ha/drill/sa_client.h"

#include <string.h>

static void send_attempt(struct scene *scene, struct sa_get *get)
{
	const struct mad_address address =
		gsi_address(state_endport(twin_state(scene->twin), scene->report.from_guid),
			    get->sm_lid, scene->config->sm_sl, PKEY_DEFAULT);
	const struct sa_header header = {
		.mad = { MAD_BASE_VERSION, CLASS_SA, SA_CLASS_VERSION, METHOD_GET,
			 .attribute = get->attribute },
		.key = scene->config->sa_key,
		.components = get->components,
	};
	uint8_t bytes[MAD_SIZE];

	wire_encode(&sa_header_layout, &header, bytes);
	memcpy(bytes + SA_HEADER_SIZE, get->record, SA_DATA_SIZE);
	mad_client_send(&scene->sa_client, &get->mad, &address, bytes);
}

static void finish(struct sa_get *get, int status)
{
	get->done(get, status);
	g_free(get);
}

static void on_timeout(void *scene, struct mad_request *request, bool may_retry)
{
	if (may_retry)
		send_attempt(scene, (struct sa_get *)request);
	else
		finish((struct sa_get *)request, SA_UNANSWERED);
}

void sa_client_init(struct scene *scene)
{
	mad_client_init(&scene->sa_client, scene->runtime, on_timeout, scene);
}

void sa_client_send(struct scene *scene, const struct sa_get *get)
{
	send_attempt(scene, g_memdup2(get, sizeof *get));
}

bool sa_client_receive(struct scene *scene, const struct mad_header *header, bool timed_out)
{
	struct mad_request *request = mad_client_match(&scene->sa_client, header);

	if (!request)
		return false;
	if (timed_out) {
		mad_client_returned(&scene->sa_client, request);
	} else {
		mad_client_remove(&scene->sa_client, request);
		finish((struct sa_get *)request, header->status);
	}
	return true;
}
