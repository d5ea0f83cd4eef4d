/* SPDX-License-Identifier: GPL-2.0 */
/* Assertions and waiting. A failed check prints its place and ends the process. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define KIB 1024UL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Seconds to wait for something that must happen, and for something that must not. */
#define PATIENCE 30.0
#define QUIET 0.05

#define STRING_OF(x) #x
#define LINE_OF(line) STRING_OF(line)
#define HERE __FILE__ ":" LINE_OF(__LINE__)

#define PRINTF_LIKE(n) __attribute((format(printf, n, (n) + 1)))

#define check(condition) check_at(HERE, #condition, condition)
#define check_eq(got, want) check_eq_at(HERE, #got, got, want)
/* For calls that return a pointer, or NULL with errno set. */
#define must(call) must_at(HERE, #call, call)
/* For calls that return zero, or else an error number or -1 with errno set. */
#define succeeds(call) succeeds_at(HERE, #call, call)

[[noreturn]] void fail(const char *format, ...) PRINTF_LIKE(1);
void check_at(const char *where, const char *text, bool holds);
void check_eq_at(const char *where, const char *text, int64_t got, int64_t want);
void *must_at(const char *where, const char *text, void *result);
void succeeds_at(const char *where, const char *text, int result);

/* Names the step in progress; a failure reports it. */
void doing(const char *format, ...) PRINTF_LIKE(1);
/* Prints one line at once, for the test that is watching. */
void say(const char *format, ...) PRINTF_LIKE(1);

double now(void);
void sleep_for(double seconds);
/* One turn of a polling loop: gives up the CPU, or fails once @since is PATIENCE ago. */
void keep_waiting(double since, const char *what);

/* The number in an environment variable, or @otherwise. */
unsigned long setting(const char *name, unsigned long otherwise);

/* A small seeded generator, the same on every machine. */
uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t limit);

#endif
