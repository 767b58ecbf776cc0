/* Calls that exist only in a build with that sanitizer. */
#ifndef GPUQ_ENGINE_SANITIZERS_H
#define GPUQ_ENGINE_SANITIZERS_H

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#define ASAN(call) call
#else
#define ASAN(call) ((void)0)
#endif

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define TSAN(call) call
#else
#define TSAN(call) ((void)0)
#endif

#endif
