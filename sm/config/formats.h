/* The policy files, as the option table sees them. */
#pragma once

#include "sm/config/options.h"

extern const struct file_format partitions_format, root_guids_format, lfts_format, guid2lid_format,
	node_names_format, qos_policy_format, api_users_format, guid2mkey_format, neighbors_format,
	port_order_format, routing_order_format;

void partitions_free(struct partitions *partitions);
void qos_policy_free(struct qos_policy *policy);

/* The codes that both partitions and QoS levels use. Each reports a bad one with the valid ones. */
MUST_CHECK bool parse_mtu_code(const struct source *source, const char *text, uint8_t *code);
MUST_CHECK bool parse_rate_code(const struct source *source, const char *text, uint8_t *code);
