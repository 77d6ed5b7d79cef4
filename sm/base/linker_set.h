/*
 * A linker set is a constant table whose rows are declared next to the code that uses them. The
 * linker gathers the rows in one section, so they can be listed and numbered with no global state.
 */
#pragma once

#include <stddef.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated. */
#define LINKER_SET(type, set)                                                                      \
	extern const type set##_begin[] __asm__("__start_" #set) __attribute__((weak));            \
	extern const type set##_end[] __asm__("__stop_" #set) __attribute__((weak))

#define LINKER_SET_ROW(type, set, row)                                                             \
	static const type row __attribute__((section(#set), used, aligned(_Alignof(type))))
/* NOLINTEND(bugprone-macro-parentheses) */

#define LINKER_SET_SIZE(set) ((size_t)(set##_end - set##_begin))
#define LINKER_SET_AT(set, index) (&set##_begin[index])
#define LINKER_SET_INDEX(set, row) ((size_t)((row)-set##_begin))
