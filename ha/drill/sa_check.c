#include "ha/drill/sa_check.h"

#include "ha/drill/registration.h"

enum {
	TIMEOUT_MS = 250,
	RETRIES = 7,
	MAX_OUTSTANDING = 8,
	OWNERS_PER_STEP = 256,
};

struct entry {
	struct registration registration;
	bool was_shown; /* by the old master's SA */
};

struct sa_check {
	struct drill_env *env;
	GArray *entries;
	unsigned next;
	bool is_verifying, timed_out;

	/* Where the listing of the state has got to. */
	size_t kind;
	uint64_t owner;
	struct timer listing;
};

static const enum record_kind kinds[] = { RECORD_GROUP, RECORD_MEMBER, RECORD_ALIAS, RECORD_SERVICE,
					  RECORD_SUBSCRIPTION };

static void on_answer(const struct sa_get *get, int status);

static void ask_more(struct sa_check *check)
{
	struct drill_env *env = check->env;

	while (!check->timed_out && check->next < check->entries->len &&
	       env->sa_client.outstanding.length < MAX_OUTSTANDING) {
		struct sa_get get = { { TIMEOUT_MS, .retries = RETRIES },
				      twin_state(env->twin)->subnet.sm_lid,
				      .done = on_answer,
				      .context = check,
				      .index = check->next++ };

		registration_encode_get(
			env, &g_array_index(check->entries, struct entry, get.index).registration,
			&get);
		sa_client_send(env, &get);
	}
}

static void on_answer(const struct sa_get *get, int status)
{
	struct sa_check *check = get->context;
	struct entry *entry = &g_array_index(check->entries, struct entry, get->index);
	bool is_shown = status == SA_OK || status == SA_TOO_MANY_RECORDS;

	if (status == SA_UNANSWERED)
		check->timed_out = true;
	else if (!check->is_verifying)
		entry->was_shown = is_shown;
	else if (entry->was_shown)
		registration_report(check->env, &entry->registration, is_shown);
	else /* The SA hides other partitions' records from us, but our replica is current again. */
		registration_report(check->env, &entry->registration,
				    registration_is_replicated(check->env, &entry->registration));
	ask_more(check);
}

static void add_entry(void *context, const struct change *change)
{
	struct sa_check *check = context;
	struct entry entry = { 0 };

	if (registration_from_change(check->env, change, &entry.registration))
		g_array_append_val(check->entries, entry);
}

static void list_some(void *context)
{
	struct sa_check *check = context;
	const struct change_sink sink = { add_entry, check };
	unsigned enough = check->entries->len + OWNERS_PER_STEP;

	for (unsigned i = 0; i < OWNERS_PER_STEP && check->entries->len < enough; i++) {
		if (state_list(twin_state(check->env->twin), kinds[check->kind], &check->owner,
			       &sink) &&
		    ++check->owner)
			continue;
		check->owner = 0;
		if (++check->kind == G_N_ELEMENTS(kinds)) {
			ask_more(check);
			return;
		}
	}
	timer_start(&check->listing, 0);
}

struct sa_check *sa_check_new(struct drill_env *env)
{
	struct sa_check *check = g_new(struct sa_check, 1);

	*check = (struct sa_check){ env,
				    .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)) };
	timer_init(&check->listing, env->runtime, list_some, check);
	timer_start(&check->listing, 0);
	return check;
}

void sa_check_free(struct sa_check *check)
{
	timer_stop(&check->listing);
	g_array_unref(check->entries);
	g_free(check);
}

void sa_check_verify(struct sa_check *check)
{
	check->is_verifying = true;
	check->next = 0;
	ask_more(check);
}

bool sa_check_is_idle(const struct sa_check *check)
{
	return !timer_is_running(&check->listing) && !check->env->sa_client.outstanding.length;
}

bool sa_check_timed_out(const struct sa_check *check)
{
	return check->timed_out;
}
