#include "ha/config_version.h"

#include "proto/state.pb-c.h"
#include "sm/config/options.h"

/* A partitions file of this size takes about a millisecond. */
#define QUICK_BYTES (32 * KIB)

static Pb__Option encode_option(const struct config_option *option, const struct config *config)
{
	Pb__Option message = PB__OPTION__INIT;

	message.name = (char *)option->name;
	message.value = option_value(option, config);
	/* One that means nothing is a guid2lid that is not binding. */
	if (!option->format || !option_file(option, config)->has_rules ||
	    !option_file(option, config)->meaning)
		return message;

	const struct config_file *file = option_file(option, config);

	message.meaning = file->meaning;
	if (file->content)
		message.content.data =
			(uint8_t *)g_bytes_get_data(file->content, &message.content.len);
	return message;
}

GBytes *config_version_encode(const struct config *config)
{
	g_autoptr(GPtrArray) options = g_ptr_array_new_with_free_func(g_free);
	Pb__Configuration message = PB__CONFIGURATION__INIT;

	EACH_SHARED_OPTION(option) {
		Pb__Option encoded = encode_option(option, config);

		g_ptr_array_add(options, g_memdup2(&encoded, sizeof encoded));
	}
	message.n_options = options->len;
	message.options = (Pb__Option **)options->pdata;

	uint8_t *bytes = g_malloc(pb__configuration__get_packed_size(&message));
	size_t size = pb__configuration__pack(&message, bytes);

	EACH_ITEM(Pb__Option, option, options)
		g_free(option->value);
	return g_bytes_new_take(bytes, size);
}

static const Pb__Option *find_option(const Pb__Configuration *message, const char *name)
{
	for (size_t i = 0; i < message->n_options; i++)
		if (g_str_equal(message->options[i]->name, name))
			return message->options[i];
	return NULL;
}

/* It was checked when it was read, and a line that was skipped then is skipped again. */
static void decode_file(const struct config_option *option, const Pb__Option *given,
			struct config *config)
{
	g_autofree char *text = g_strndup(
		given->content.len ? (const char *)given->content.data : "", given->content.len);
	struct config_file *file = (struct config_file *)option_file(option, config);

	option_parse_file(option, config,
			  &(struct source){ option->name, text, .findings = config->findings,
					    .only_warns = true });
	if (given->meaning && !given->content.len) {
		file->meaning = given->meaning;
		file->has_rules = true;
	}
}

struct config *config_version_decode(GBytes *bytes)
{
	Pb__Configuration *message = pb__configuration__unpack(NULL, g_bytes_get_size(bytes),
							       g_bytes_get_data(bytes, NULL));
	struct config *config = message && message->n_options ? config_new() : NULL;
	const Pb__Option *given;

	/* What a file means can depend on any option, and on the files before it. */
	EACH_SHARED_OPTION(option) {
		g_autofree char *error = config && (given = find_option(message, option->name))
						 ? option_set(option, config, given->value)
						 : NULL;

		if (error)
			g_clear_pointer(&config, config_free);
	}
	EACH_SHARED_OPTION(option)
		if (config && option->format && (given = find_option(message, option->name)))
			decode_file(option, given, config);
	pb__configuration__free_unpacked(message, NULL);
	return config;
}

struct config_loading {
	struct job job;
	GBytes *bytes;
	struct config *shared;
	struct config_loading **pending; /* NULL once cancelled */
	void (*loaded)(void *context, struct config *shared);
	void *context;
};

static void decode(struct job *job)
{
	struct config_loading *loading = (struct config_loading *)job;

	loading->shared = config_version_decode(loading->bytes);
}

static void finish(struct job *job)
{
	g_autofree struct config_loading *loading = (struct config_loading *)job;

	g_bytes_unref(loading->bytes);
	if (loading->pending) {
		*loading->pending = NULL;
		loading->loaded(loading->context, loading->shared);
	} else {
		config_free(loading->shared);
	}
}

void config_version_load(struct runtime *runtime, GBytes *bytes, struct config_loading **pending,
			 void (*loaded)(void *context, struct config *shared), void *context)
{
	if (g_bytes_get_size(bytes) <= QUICK_BYTES) {
		loaded(context, config_version_decode(bytes));
		return;
	}
	*pending = g_new(struct config_loading, 1);
	**pending = (struct config_loading){
		{ decode, finish }, g_bytes_ref(bytes), NULL, pending, loaded, context
	};
	runtime_start_job(runtime, &(*pending)->job);
}

void config_loading_cancel(struct config_loading **pending)
{
	if (*pending)
		g_steal_pointer(pending)->pending = NULL;
}
