/* SPDX-License-Identifier: GPL-2.0 */
/* The commands of verbs-bench. Each takes the words from its own name on, and prints its result. */
#ifndef TESTS_BENCH_H
#define TESTS_BENCH_H

#include "lib/work.h"

void bench_stream(int argc, char **argv);
void bench_wake(int argc, char **argv);
void bench_register(int argc, char **argv);
void bench_connect(int argc, char **argv);
void bench_idle_qp(int argc, char **argv);
void bench_idle_srq(int argc, char **argv);
void bench_many(int argc, char **argv);
void bench_copy(int argc, char **argv);
void bench_crc(int argc, char **argv);

[[noreturn]] void usage(void);
/* Calls @step again and again for @seconds, and returns the calls per second. */
double repeat(void (*step)(void *), void *argument, double seconds);

#endif
