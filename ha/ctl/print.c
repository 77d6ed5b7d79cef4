#include "ha/ctl/ctl.h"
#include "sm/base/text.h"

#include <stdlib.h>
#include <string.h>

#define LABEL_WIDTH 16
#define COLUMN_GAP 2

G_GNUC_PRINTF(1, 0) static void print_escaped(const char *format, va_list arguments)
{
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	g_autofree char *text = text_printable(raw);

	puts(text);
}

void print_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_escaped(format, arguments);
	va_end(arguments);
}

void print_row(const char *label, const char *format, ...)
{
	va_list arguments;

	printf("%-*s", LABEL_WIDTH, label);
	va_start(arguments, format);
	print_escaped(format, arguments);
	va_end(arguments);
}

void print_json(const json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
	printf("\n");
}

int ctl_fail(char *error)
{
	g_autofree char *text = text_printable(error);

	fflush(stdout);
	fprintf(stderr, "twinsmctl: %s\n", text);
	g_free(error);
	return EXIT_FAILURE;
}

json_t *text_json(const char *raw)
{
	g_autofree char *text = text_printable(raw);

	return json_string(text);
}

char *value_text(const json_t *value)
{
	if (json_is_string(value))
		return text_printable(json_string_value(value));
	if (json_is_number(value))
		return g_strdup_printf("%.15g", json_number_value(value));
	if (json_is_boolean(value))
		return g_strdup(json_is_true(value) ? "yes" : "no");
	return g_strdup("-");
}

static size_t width_on_screen(const char *text)
{
	size_t width = 0;

	for (const char *at = text; *at; at = g_utf8_next_char(at))
		if (!g_unichar_iszerowidth(g_utf8_get_char(at)))
			width += 1 + g_unichar_iswide(g_utf8_get_char(at));
	return width;
}

void print_table(const struct column *columns, const json_t *rows)
{
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
	size_t count = 0;

	do
		g_ptr_array_add(cells, g_strdup(columns[count].title));
	while (columns[++count].title);
	for (size_t row = 0; row < json_array_size(rows); row++)
		for (size_t i = 0; i < count; i++)
			g_ptr_array_add(cells, value_text(json_object_get(json_array_get(rows, row),
									  columns[i].member)));

	g_autofree size_t *widths = g_new0(size_t, count);

	for (size_t i = 0; i < cells->len; i++)
		widths[i % count] = MAX(widths[i % count], width_on_screen(cells->pdata[i]));
	for (size_t i = 0; i < cells->len; i++) {
		const char *cell = cells->pdata[i];

		if ((i + 1) % count)
			printf("%s%*s", cell,
			       (int)(widths[i % count] - width_on_screen(cell)) + COLUMN_GAP, "");
		else
			puts(cell);
	}
}

void print_rows(const struct invocation *invocation, const struct column *columns,
		const json_t *rows)
{
	if (invocation->flags & FLAG_JSON)
		print_json(rows);
	else
		print_table(columns, rows);
}
