#include "ha/drill/inquiry.h"

#include "ha/drill/claims.h"

enum {
	TIMEOUT_MS = 250,
	RETRIES = 7,
	QUESTIONS_PENDING = 8,
	OWNERS_PER_STEP = 256,
};

struct entry {
	struct claim claim;
	bool was_shown; /* by the old master's SA */
};

struct inquiry {
	struct scene *scene;
	GArray *entries;
	unsigned next;
	bool is_verifying, met_silence;

	/* Where the listing of the state has got to. */
	size_t kind;
	uint64_t owner;
	struct timer listing;
};

static const enum record_kind kinds[] = { RECORD_GROUP, RECORD_MEMBER, RECORD_ALIAS, RECORD_SERVICE,
					  RECORD_SUBSCRIPTION };

static void on_answer(const struct sa_get *get, int status);

static void ask_more(struct inquiry *inquiry)
{
	struct scene *scene = inquiry->scene;

	while (!inquiry->met_silence && inquiry->next < inquiry->entries->len &&
	       scene->sa_client.outstanding.length < QUESTIONS_PENDING) {
		struct sa_get get = { { TIMEOUT_MS, .retries = RETRIES },
				      twin_state(scene->twin)->subnet.sm_lid,
				      .done = on_answer,
				      .context = inquiry,
				      .index = inquiry->next++ };

		claim_question(scene,
			       &g_array_index(inquiry->entries, struct entry, get.index).claim,
			       &get);
		sa_client_send(scene, &get);
	}
}

static void on_answer(const struct sa_get *get, int status)
{
	struct inquiry *inquiry = get->context;
	struct entry *entry = &g_array_index(inquiry->entries, struct entry, get->index);
	bool is_shown = status == SA_OK || status == SA_TOO_MANY_RECORDS;

	if (status == SA_UNANSWERED)
		inquiry->met_silence = true;
	else if (!inquiry->is_verifying)
		entry->was_shown = is_shown;
	else if (entry->was_shown)
		claim_judge(inquiry->scene, &entry->claim, is_shown);
	else /* The SA hides other partitions' records from us, but our replica is current again. */
		claim_judge(inquiry->scene, &entry->claim,
			    claim_is_replicated(inquiry->scene, &entry->claim));
	ask_more(inquiry);
}

static void add_entry(void *context, const struct change *change)
{
	struct inquiry *inquiry = context;
	struct entry entry = { 0 };

	if (claim_make(inquiry->scene, change, &entry.claim))
		g_array_append_val(inquiry->entries, entry);
}

static void list_some(void *context)
{
	struct inquiry *inquiry = context;
	const struct change_sink sink = { add_entry, inquiry };
	unsigned enough = inquiry->entries->len + OWNERS_PER_STEP;

	for (unsigned i = 0; i < OWNERS_PER_STEP && inquiry->entries->len < enough; i++) {
		if (state_list(twin_state(inquiry->scene->twin), kinds[inquiry->kind],
			       &inquiry->owner, &sink) &&
		    ++inquiry->owner)
			continue;
		inquiry->owner = 0;
		if (++inquiry->kind == G_N_ELEMENTS(kinds)) {
			ask_more(inquiry);
			return;
		}
	}
	timer_start(&inquiry->listing, 0);
}

struct inquiry *inquiry_new(struct scene *scene)
{
	struct inquiry *inquiry = g_new(struct inquiry, 1);

	*inquiry = (struct inquiry){ scene,
				     .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)) };
	timer_init(&inquiry->listing, scene->runtime, list_some, inquiry);
	timer_start(&inquiry->listing, 0);
	return inquiry;
}

void inquiry_free(struct inquiry *inquiry)
{
	timer_stop(&inquiry->listing);
	g_array_unref(inquiry->entries);
	g_free(inquiry);
}

void inquiry_verify(struct inquiry *inquiry)
{
	inquiry->is_verifying = true;
	inquiry->next = 0;
	ask_more(inquiry);
}

bool inquiry_is_idle(const struct inquiry *inquiry)
{
	return !timer_is_running(&inquiry->listing) &&
	       !inquiry->scene->sa_client.outstanding.length;
}

bool inquiry_met_silence(const struct inquiry *inquiry)
{
	return inquiry->met_silence;
}
