#include "ha/ctl/ctl.h"
#include "replication/io/pair_key.h"

#include <stdlib.h>

int run_keygen(const struct invocation *invocation)
{
	char *error = pair_key_generate(invocation->operands[0]);

	if (error)
		return ctl_fail(error);
	printf("Wrote a new key. Copy the file to the other head, and name it as ha_key_file.\n");
	return EXIT_SUCCESS;
}
