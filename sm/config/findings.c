#include "sm/config/findings.h"

#include <string.h>

#include "sm/base/text.h"

static void free_finding(void *item)
{
	struct finding *finding = item;

	g_free(finding->file);
	g_free(finding->cause);
	g_free(finding->text);
	g_free(finding);
}

GPtrArray *findings_new(void)
{
	return g_ptr_array_new_with_free_func(free_finding);
}

static int compare(const void *a, const void *b)
{
	const struct finding *left = *(struct finding *const *)a;
	const struct finding *right = *(struct finding *const *)b;
	int files = strcmp(left->file, right->file);

	if (left->severity != right->severity)
		return left->severity > right->severity ? -1 : 1;
	return files ? files : (left->line > right->line) - (left->line < right->line);
}

void findings_sort(GPtrArray *findings)
{
	g_ptr_array_sort(findings, compare);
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

	g_autoptr(GString) cause = g_string_new(NULL);
	struct finding *finding = g_new(struct finding, 1);
	va_list arguments;

	va_start(arguments, format);
	g_string_append_vprintf(cause, format, arguments);
	va_end(arguments);
	if (findings->len == MAX_FINDINGS - 1 && severity != SEVERITY_ERROR) {
		severity = SEVERITY_WARNING;
		g_string_assign(cause, "too many verdicts; those from here on are left out");
	}
	*finding = (struct finding){ severity, text_printable(file), line,
				     .cause = text_printable(cause->str) };
	finding->text = line ? g_strdup_printf("%s:%u: %s", finding->file, line, finding->cause)
			     : g_strdup_printf("%s: %s", finding->file, finding->cause);
	g_ptr_array_add(findings, finding);
}

unsigned findings_count(const GPtrArray *findings, enum severity severity)
{
	unsigned count = 0;

	EACH_ITEM(const struct finding, finding, findings)
		count += finding->severity == severity;
	return count;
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
