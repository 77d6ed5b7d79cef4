/*
 * A catalog is a constant table whose rows are declared next to the code that uses them. The
 * linker gathers the rows in one section, so they can be listed and numbered with no global state.
 */
#pragma once

#include <stddef.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated. */
#define CATALOG(type, catalog)                                                                     \
	extern const type catalog##_begin[] __asm__("__start_" #catalog) __attribute__((weak));    \
	extern const type catalog##_end[] __asm__("__stop_" #catalog) __attribute__((weak))

#define CATALOG_ROW(type, catalog, row)                                                            \
	static const type row __attribute__((section(#catalog), used, aligned(_Alignof(type))))
/* NOLINTEND(bugprone-macro-parentheses) */

#define CATALOG_SIZE(catalog) ((size_t)(catalog##_end - catalog##_begin))
#define CATALOG_AT(catalog, index) (&catalog##_begin[index])
#define CATALOG_INDEX(catalog, row) ((size_t)((row)-catalog##_begin))
