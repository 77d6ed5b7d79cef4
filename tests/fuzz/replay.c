/*
 * Stands in for libFuzzer: fuzz_TARGET FOLDER... runs the target on each file there, and on two
 * damaged copies of it. It fails unless the parser has both accepted and refused an input.
 * With -runs=0 it runs only the empty input, as libFuzzer does.
 */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DAMAGE_STRIDE 10

/* On a copy of the exact size, so that a sanitizer sees any read past the end. */
static void run(const char *bytes, size_t size)
{
	g_autofree uint8_t *copy = g_memdup2(bytes, size);

	if (size)
		LLVMFuzzerTestOneInput(copy, size);
}

static void replay_file(const char *path)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *bytes = NULL;
	size_t size;

	if (!g_file_get_contents(path, &bytes, &size, &error))
		g_error("%s", error->message);
	g_print("%s\n", path);
	run(bytes, size);
	run(bytes, size / 2);
	for (size_t i = DAMAGE_STRIDE; i < size; i += DAMAGE_STRIDE)
		bytes[i] = (char)~bytes[i];
	run(bytes, size);
}

/* Returns the number of files. A target that has never failed has no folder of findings. */
static unsigned replay_folder(const char *folder)
{
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
	unsigned files = 0;

	for (const char *name; dir && (name = g_dir_read_name(dir)); files++) {
		g_autofree char *path = g_build_filename(folder, name, NULL);

		replay_file(path);
	}
	return files;
}

int main(int argc, char **argv)
{
	unsigned files = 0;

	LLVMFuzzerTestOneInput((const uint8_t *)"", 0);
	if (argc == 2 && strcmp(argv[1], "-runs=0") == 0)
		return EXIT_SUCCESS;
	outcomes = (struct outcomes){ 0 };
	for (int i = 1; i < argc; i++)
		files += replay_folder(argv[i]);
	printf("%u files: %u accepted, %u refused\n", files, outcomes.accepted, outcomes.refused);
	if (outcomes.accepted && outcomes.refused)
		return EXIT_SUCCESS;
	puts("FAIL: the inputs must reach both the accepting and the refusing path");
	return EXIT_FAILURE;
}
