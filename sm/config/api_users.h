/* Who may use the API. Only digests of the secrets are kept. */
#pragma once

#include "sm/base/util.h"

struct config;

struct secret_digest {
	uint8_t bytes[32];
};

struct api_user {
	char name[64];
	struct secret_digest token, basic; /* of SECRET, and of NAME:SECRET */
};

/* What an Authorization header holds: as it stands, and decoded from Base64. */
struct api_credentials {
	struct secret_digest token, basic;
};

/* The header may be NULL. */
struct api_credentials api_credentials_of(const char *authorization);
/* NULL for a stranger. The time taken says nothing about any secret. */
const struct api_user *api_user_with(const struct config *config,
				     const struct api_credentials *credentials);
