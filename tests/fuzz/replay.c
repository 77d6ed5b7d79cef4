/* Stands in for libFuzzer: runs the target on the empty input and on each file named. */
#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
	LLVMFuzzerTestOneInput((const uint8_t *)"", 0);
	for (int i = 1; i < argc; i++) {
		g_autoptr(GError) error = NULL;
		g_autofree char *bytes = NULL;
		size_t size;

		if (!g_file_get_contents(argv[i], &bytes, &size, &error))
			g_error("%s", error->message);
		g_print("%s\n", argv[i]);
		LLVMFuzzerTestOneInput((const uint8_t *)bytes, size);
	}
	return 0;
}
