/*
 * One configuration file, read as the file of each of FILE_OPTIONS, where NULL is the options file.
 * Whatever it holds, it means the same when saved on Windows, and if it is accepted it can be used.
 */
#include "ha/config_version.h"
#include "sm/config/print.h"
#include "sm/config/shared.h"
#include "sm/mad/mad.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/config/memory_files.h"

#include <string.h>

static struct config *load(const char *option, const char *text)
{
	return load_policy(option ? "qos TRUE\nrouting_engine file,dor" : text, option,
			   option ? text : NULL);
}

static void require_same_meaning(const struct config *config, const char *option, const char *text)
{
	g_autoptr(AutoConfig) other = load(option, text);
	g_autofree char *names = differences(config, other);

	g_assert_cmpstr(names, ==, "");
	g_assert_true(!findings_first_error(config->findings) ==
		      !findings_first_error(other->findings));
}

static void use(const struct config *config)
{
	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	struct qos_port port = { { 0x1001, NODE_CA, true, NULL }, "head HCA-1", 1 };
	struct qos_query query = { port, port, 0x50, 1, 0xffff, true, true, true };
	const struct qos_level *level = qos_level_for(config, &query);

	partitions_keys_of(config->partitions, &port.port, keys);
	for (unsigned i = 0; i < keys->len; i++)
		g_assert_true(g_array_index(keys, uint16_t, i) & PKEY_BASE_MASK);
	EACH_ITEM(const struct partition, partition, partitions_list(config->partitions))
		require_printable(partition->name);
	if (level) {
		g_assert_cmpint(level->sl, <, QOS_SLS);
		qos_level_allows_pkey(level, PKEY_DEFAULT);
	}
	for (enum qos_port_type type = 0; type < QOS_PORT_TYPES; type++) {
		struct qos_options tables = qos_port_tables(config, type, 4);

		for (unsigned sl = 0; sl < QOS_SLS; sl++)
			g_assert_true(tables.sl2vl.vls[sl] < 4 ||
				      tables.sl2vl.vls[sl] == QOS_VL_DROP);
	}
}

/* The standby must make of a version just what the master has made of the files. */
static void require_same_version(const struct config *config)
{
	g_autoptr(GBytes) bytes = config_version_encode(config);
	g_autoptr(AutoConfig) shared = config_version_decode(bytes);

	g_assert_nonnull(shared);
	g_assert_cmpuint(config_shared_hash(shared), ==, config_shared_hash(config));
}

/* Each of these loads all options again. */
static void require_same_in_other_forms(const struct config *config, const char *option,
					const char *text)
{
	g_autoptr(GString) resaved = g_string_new(text);

	g_string_replace(resaved, "\n", " \t\r\n", 0);
	require_same_meaning(config, option, resaved->str);
	if (findings_first_error(config->findings))
		return;
	require_same_version(config);
	if (!option) {
		g_autofree char *printed = config_print(config);

		require_same_meaning(config, NULL, printed);
	}
}

static void try_as(const char *option, const char *text, bool is_thorough)
{
	g_autoptr(AutoConfig) config = load(option, text);

	EACH_ITEM(const struct finding, finding, config->findings)
		require_printable(finding->text);
	count_outcome(!findings_first_error(config->findings));
	if (!findings_first_error(config->findings))
		use(config);
	if (is_thorough)
		require_same_in_other_forms(config, option, text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const options[] = { FILE_OPTIONS };
	g_autofree char *text = g_strndup((const char *)data, size);
	bool is_thorough = is_in_sample(data, size, 32);

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
		try_as(options[i], text, is_thorough);

	g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);

	config_free(config_version_decode(bytes));
	return 0;
}
