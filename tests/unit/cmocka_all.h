/* cmocka with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* A test that has no fixture. */
#define TEST(name) static void name(__attribute__((unused)) void **fixture)
