/*
 * Puts questions to the SA for host.py, with none of the product's code. All is hexadecimal.
 *   In:  TIMES METHOD ATTRIBUTE MASK RECORD
 *   Out: STATUS RECORD, of the last answer
 */
#include <err.h>
#include <glib.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	MAD_BYTES = 256,
	RECORD_BYTES = 64,
	PORT_INFO_SM_LID = 18,
	WINDOW = 16,
	POLL_MS = 1,
	RESEND_US = 50 * 1000,
	GIVE_UP_US = 120 * G_USEC_PER_SEC,
};

struct client {
	int fd, smp_agent, sa_agent;
	void *umad;
	uint16_t sm_lid;
	uint32_t last_tid;
	struct umad_sa_packet question, answer;
	uint32_t pending[WINDOW]; /* TIDs, or 0 */
	int64_t sent_at_us;
};

static void send_mad(struct client *client, int agent, const void *mad, int lid, int qp)
{
	memset(client->umad, 0, umad_size());
	memcpy(umad_get_mad(client->umad), mad, MAD_BYTES);
	umad_set_addr(client->umad, lid, qp, 0, qp ? (int)UMAD_QKEY : 0);
	if (umad_send(client->fd, agent, client->umad, MAD_BYTES, 1000, 0))
		err(EXIT_FAILURE, "cannot send");
}

static void ask_own_port(struct client *client)
{
	const struct umad_smp smp = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = 1,
		.method = UMAD_METHOD_GET,
		.tid = htobe64(++client->last_tid),
		.attr_id = htobe16(UMAD_SM_ATTR_PORT_INFO),
		.dr_slid = UINT16_MAX,
		.dr_dlid = UINT16_MAX,
	};

	send_mad(client, client->smp_agent, &smp, UINT16_MAX, 0);
}

static void send_question(struct client *client, uint32_t tid)
{
	client->question.mad_hdr.tid = htobe64(tid);
	client->sent_at_us = g_get_monotonic_time();
	if (client->sm_lid)
		send_mad(client, client->sa_agent, &client->question, client->sm_lid, 1);
}

static void resend(struct client *client)
{
	for (size_t i = 0; i < WINDOW; i++)
		if (client->pending[i])
			send_question(client, client->pending[i]);
}

static void take_port_info(struct client *client, const struct umad_smp *smp)
{
	uint16_t sm_lid = smp->data[PORT_INFO_SM_LID] << 8 | smp->data[PORT_INFO_SM_LID + 1];
	bool has_moved = sm_lid != client->sm_lid;

	client->sm_lid = sm_lid;
	if (has_moved || g_get_monotonic_time() > client->sent_at_us + RESEND_US)
		resend(client);
}

/* Returns the place in the window that an answer has freed, if one has come. */
static uint32_t *receive(struct client *client)
{
	int length = MAD_BYTES;
	const struct umad_sa_packet *mad = umad_get_mad(client->umad);

	if (umad_recv(client->fd, client->umad, &length, POLL_MS) < 0) {
		ask_own_port(client);
		return NULL;
	}
	if (umad_status(client->umad)) {
		client->sent_at_us = 0; /* lost, so it need not wait its time */
		return NULL;
	}
	if (mad->mad_hdr.mgmt_class != UMAD_CLASS_SUBN_ADM) {
		take_port_info(client, umad_get_mad(client->umad));
		return NULL;
	}
	for (size_t i = 0; i < WINDOW; i++)
		if (client->pending[i] == (uint32_t)be64toh(mad->mad_hdr.tid)) {
			client->answer = *mad;
			client->pending[i] = 0;
			return &client->pending[i];
		}
	return NULL;
}

static void ask(struct client *client, uint64_t times)
{
	int64_t deadline_us = g_get_monotonic_time() + GIVE_UP_US;
	uint64_t sent = 0;

	for (; sent < MIN(times, WINDOW); sent++)
		send_question(client, client->pending[sent] = ++client->last_tid);
	for (uint64_t answered = 0; answered < times;) {
		uint32_t *place = receive(client);

		if (g_get_monotonic_time() > deadline_us)
			errx(EXIT_FAILURE, "the SA does not answer");
		answered += place != NULL;
		if (place && sent++ < times)
			send_question(client, *place = ++client->last_tid);
	}
}

/* Returns how often to ask. */
static uint64_t parse(char *line, struct umad_sa_packet *question)
{
	uint64_t times = strtoull(line, &line, 16);

	*question = (struct umad_sa_packet){
		.mad_hdr = { .base_version = UMAD_BASE_VERSION,
			     .mgmt_class = UMAD_CLASS_SUBN_ADM,
			     .class_version = UMAD_SA_CLASS_VERSION },
	};
	question->mad_hdr.method = strtoul(line, &line, 16);
	question->mad_hdr.attr_id = htobe16(strtoul(line, &line, 16));
	question->comp_mask = htobe64(strtoull(line, &line, 16));
	line = g_strstrip(line);
	for (size_t i = 0; i < MIN(strlen(line) / 2, sizeof question->data); i++)
		question->data[i] = g_ascii_xdigit_value(line[2 * i]) * 16 +
				    g_ascii_xdigit_value(line[2 * i + 1]);
	return times;
}

int main(void)
{
	struct client client = { .fd = umad_open_port("ibsim0", 0) };

	if (client.fd < 0)
		errx(EXIT_FAILURE, "this runs only under ibsim");
	client.smp_agent = umad_register(client.fd, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
	client.sa_agent =
		umad_register(client.fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 1, NULL);
	client.umad = g_malloc0(umad_size() + MAD_BYTES);
	for (char line[BUFSIZ]; fgets(line, sizeof line, stdin); fflush(stdout)) {
		ask(&client, parse(line, &client.question));
		printf("%x ", be16toh(client.answer.mad_hdr.status));
		for (size_t i = 0; i < RECORD_BYTES; i++)
			printf("%02x", client.answer.data[i]);
		printf("\n");
	}
	g_free(client.umad);
	return EXIT_SUCCESS;
}
