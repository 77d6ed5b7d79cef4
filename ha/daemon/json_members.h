/* Readers that forgive a missing member, as in a message from another release. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

static inline const char *member_text(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

static inline const char *member_text_or(const json_t *object, const char *name,
					 const char *fallback)
{
	return member_text(object, name) ? member_text(object, name) : fallback;
}

static inline long long member_number(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

static inline bool member_is_true(const json_t *object, const char *name)
{
	return json_is_true(json_object_get(object, name));
}
