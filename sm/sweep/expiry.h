/* What a port does not renew after ClientReregister expires, once it has had its grace time. */
#pragma once

#include "sm/fabric/subnet.h"

/* Starts the clock anew for every port that an earlier master told to reregister. */
struct expiry *expiry_new(struct subnet *subnet);
void expiry_free(struct expiry *expiry);

/* The port has just been told. */
void expiry_start(struct expiry *expiry, const struct endport *endport);
