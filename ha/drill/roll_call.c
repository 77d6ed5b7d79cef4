#include "ha/drill/roll_call.h"

#include "ha/drill/claims.h"

enum {
	TIMEOUT_MS = 250,
	ATTEMPTS = 8,
	QUESTIONS_PENDING = 8,
	OWNERS_PER_STEP = 256,
};

struct entry {
	struct claim claim;
	bool was_shown; /* by the old master's SA */
	uint8_t attempts;
};

struct roll_call {
	struct scene *scene;
	struct sa_client client;
	GArray *entries;
	unsigned next;
	bool is_verifying, met_silence;

	/* Where the listing of the state has got to. */
	size_t kind;
	uint64_t owner;
	struct timer listing;
};

static const enum fact_kind kinds[] = { FACT_GROUP, FACT_MEMBER, FACT_ALIAS, FACT_SERVICE,
					FACT_SUBSCRIPTION };

static void ask(struct roll_call *call, unsigned index)
{
	struct entry *entry = &g_array_index(call->entries, struct entry, index);
	struct sa_question question;

	claim_question(call->scene, &entry->claim, &question);
	sa_client_ask(&call->client, twin_state(call->scene->twin)->subnet.sm_lid, &question,
		      index);
}

static void ask_more(struct roll_call *call)
{
	while (!call->met_silence && call->next < call->entries->len &&
	       call->client.pending.length < QUESTIONS_PENDING)
		ask(call, call->next++);
}

static void on_answer(void *context, uint64_t index, int status)
{
	struct roll_call *call = context;
	struct entry *entry = &g_array_index(call->entries, struct entry, index);
	bool is_shown = status == SA_OK || status == SA_TOO_MANY_RECORDS;

	if (status == SA_UNANSWERED && ++entry->attempts < ATTEMPTS) {
		ask(call, index);
		return;
	}
	entry->attempts = 0;
	if (status == SA_UNANSWERED)
		call->met_silence = true;
	else if (!call->is_verifying)
		entry->was_shown = is_shown;
	else if (entry->was_shown)
		claim_judge(call->scene, &entry->claim, is_shown);
	else /* The SA hides other partitions' records from us, but our replica is current again. */
		claim_judge(call->scene, &entry->claim,
			    claim_is_replicated(call->scene, &entry->claim));
	ask_more(call);
}

static void add_entry(void *context, const struct change *change)
{
	struct roll_call *call = context;
	struct entry entry = { 0 };

	if (claim_make(call->scene, change, &entry.claim))
		g_array_append_val(call->entries, entry);
}

static void list_some(void *context)
{
	struct roll_call *call = context;
	const struct change_sink sink = { add_entry, call };
	unsigned enough = call->entries->len + OWNERS_PER_STEP;

	for (unsigned i = 0; i < OWNERS_PER_STEP && call->entries->len < enough; i++) {
		if (state_list(twin_state(call->scene->twin), kinds[call->kind], &call->owner,
			       &sink) &&
		    ++call->owner)
			continue;
		call->owner = 0;
		if (++call->kind == G_N_ELEMENTS(kinds)) {
			ask_more(call);
			return;
		}
	}
	timer_start(&call->listing, 0);
}

struct roll_call *roll_call_new(struct scene *scene)
{
	struct roll_call *call = g_new(struct roll_call, 1);

	*call = (struct roll_call){ scene,
				    { scene, TIMEOUT_MS, on_answer, .context = call },
				    .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)) };
	sa_client_open(&call->client);
	timer_init(&call->listing, scene->runtime, list_some, call);
	timer_start(&call->listing, 0);
	return call;
}

void roll_call_free(struct roll_call *call)
{
	timer_stop(&call->listing);
	sa_client_close(&call->client);
	g_array_unref(call->entries);
	g_free(call);
}

void roll_call_verify(struct roll_call *call)
{
	call->is_verifying = true;
	call->next = 0;
	ask_more(call);
}

bool roll_call_is_idle(const struct roll_call *call)
{
	return !timer_is_running(&call->listing) && !call->client.pending.length;
}

bool roll_call_met_silence(const struct roll_call *call)
{
	return call->met_silence;
}

bool roll_call_receive(struct roll_call *call, const struct mad_header *header, bool timed_out)
{
	return sa_client_receive(&call->client, header, timed_out);
}
