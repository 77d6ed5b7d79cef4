#include "sm/config/findings.h"

#include "sm/base/text.h"

static void free_finding(void *item)
{
	struct finding *finding = item;

	g_free(finding->text);
	g_free(finding);
}

GPtrArray *findings_new(void)
{
	return g_ptr_array_new_with_free_func(free_finding);
}

static int compare_lines(const void *a, const void *b)
{
	unsigned left = (*(struct finding *const *)a)->line - 1;
	unsigned right = (*(struct finding *const *)b)->line - 1;

	return (left > right) - (left < right);
}

void findings_sort_by_line(GPtrArray *findings)
{
	g_ptr_array_sort(findings, compare_lines);
}

bool findings_are_full(const GPtrArray *findings)
{
	return findings->len >= MAX_FINDINGS;
}

static bool has_room(const GPtrArray *findings, enum severity severity)
{
	if (!findings_are_full(findings))
		return true;
	return severity == SEVERITY_ERROR && findings->len == MAX_FINDINGS;
}

void findings_add(GPtrArray *findings, enum severity severity, const char *file, unsigned line,
		  const char *format, ...)
{
	if (!has_room(findings, severity))
		return;

	g_autoptr(GString) text = g_string_new(file);
	struct finding *finding = g_new(struct finding, 1);
	va_list arguments;

	if (line)
		g_string_append_printf(text, ":%u", line);
	g_string_append(text, ": ");
	va_start(arguments, format);
	g_string_append_vprintf(text, format, arguments);
	va_end(arguments);
	*finding = (struct finding){ severity, line, text_printable(text->str) };
	g_ptr_array_add(findings, finding);
}

const char *findings_first_error(const GPtrArray *findings)
{
	EACH_ITEM(const struct finding, finding, findings)
		if (finding->severity == SEVERITY_ERROR)
			return finding->text;
	return NULL;
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "honoured", "ignored", "warning", "unsupported",
					     "error" };

	return names[severity];
}
