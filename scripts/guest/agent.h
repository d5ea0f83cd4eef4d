/* SPDX-License-Identifier: GPL-2.0 */
#ifndef AGENT_H
#define AGENT_H

/* Prints the step that failed with errno's text and exits, which ends the guest. */
[[noreturn]] void die(const char *step);

/* Runs the host's commands, which arrive on @fd, for as long as the guest lives. */
[[noreturn]] void agent_serve(int fd);

#endif
