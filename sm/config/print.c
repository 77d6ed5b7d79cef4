#include "sm/config/print.h"

#include "sm/config/options.h"

char *config_print(const struct config *config)
{
	GString *out = g_string_new("# Written by twinsm -c.\n");

	for (const struct config_option *option = config_options; option->name; option++) {
		g_autofree char *value = option_value(option, config);

		if (option->section)
			g_string_append_printf(out, "\n#\n# %s\n#\n", option->section);
		g_string_append_printf(out, "\n# %s\n%s %s\n", option->help, option->name, value);
	}
	return g_string_free(out, FALSE);
}
