// An asynchronous copy spoils its destination at once, and fills it only when its own thread waits
// for its group. Its source must be a device's memory, and must not change meanwhile.
#pragma once

#include "cuda_runtime.h"

void __pipeline_memcpy_async(void* to, const void* from, size_t bytes);
void __pipeline_commit();
void __pipeline_wait_prior(size_t groups, const char* file = __builtin_FILE(), int line = __builtin_LINE());
