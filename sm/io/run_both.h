#pragma once

#include "sm/base/runtime.h"

run_both_fn run_both_on_threads;
