#include "sm/config/partitions.h"

#include "sm/config/formats.h"

struct partitions {
	struct member_record broadcast;
};

static uint64_t parse(struct config *config, struct source *source)
{
	if (source_line(source))
		SOURCE_REPORT(source, VERDICT_ERROR, "only the default partition is supported");
	partitions_free(config->partitions);
	config->partitions = g_new0(struct partitions, 1);
	config->partitions->broadcast = (struct member_record){
		.mgid = { 0xff12401bffff0000, 0xffffffff },
		.qkey = 0x0b1b,
		.pkey = 0xffff,
		.mtu_selector = 2,
		.mtu = 4,
		.rate_selector = 2,
		.rate = 3,
		.life_selector = 2,
		.life = config->subnet_timeout,
		.scope = 2,
	};
	return 0;
}

const struct file_format partitions_format = { 16 * MIB, parse, NULL };

void partitions_free(struct partitions *partitions)
{
	g_free(partitions);
}

bool partitions_keys_of(G_GNUC_UNUSED const struct partitions *partitions,
			G_GNUC_UNUSED const struct partition_port *port, GArray *keys)
{
	uint16_t key = 0xffff;

	g_array_append_val(keys, key);
	return false;
}

bool partitions_use_key(G_GNUC_UNUSED const struct partitions *partitions, uint16_t pkey)
{
	return (pkey & 0x7fff) == 0x7fff;
}

size_t partitions_groups(const struct partitions *partitions, const struct member_record **groups)
{
	*groups = &partitions->broadcast;
	return 1;
}
