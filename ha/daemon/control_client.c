#include "ha/daemon/control_client.h"

#include "ha/daemon/json_values.h"
#include "sm/base/text.h"

void control_reply_text(struct control_client *client, GString *result)
{
	client->answer(client, false, result);
}

void control_reply(struct control_client *client, json_t *result)
{
	control_reply_text(client, json_to_text(result));
}

void control_refuse(struct control_client *client, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *text = text_printable(raw);

	client->answer(client, true, json_to_text(json_string(text)));
}

struct calling_client {
	struct control_client client;
	void (*answered)(void *context, const json_t *result, const char *refusal);
	void *context;
};

static void call_back(struct control_client *client, bool is_refusal, GString *text)
{
	g_autofree struct calling_client *caller = (struct calling_client *)client;
	json_auto_t *value = json_loadb(text->str, text->len, JSON_DECODE_ANY, NULL);

	g_string_free(text, TRUE);
	caller->answered(caller->context, is_refusal ? NULL : value,
			 is_refusal ? json_string_value(value) : NULL);
}

struct control_client *control_client_new(void (*answered)(void *context, const json_t *result,
							   const char *refusal),
					  void *context)
{
	struct calling_client *caller = g_new(struct calling_client, 1);

	*caller = (struct calling_client){ { call_back }, answered, context };
	return &caller->client;
}
