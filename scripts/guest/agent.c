// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's end of the control channel: it starts the host's commands and
 * reports their output and exit status. scripts/rig/channel.py is the other
 * end, and describes the frames.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#include "agent.h"

#define MAX_JOBS	512
#define STREAMS		2
#define PIECE		2048

enum frame_kind { READY, START, START_TERMINAL, KEYS, SIGNAL, SETENV, STDOUT, STDERR, EXIT };

struct frame {
	uint32_t kind;
	uint32_t job;
	int32_t value;
	uint32_t length;
};

/*
 * A job keeps its slot until it has exited and its streams have closed, so a
 * daemon that it leaves behind can go on writing. An unused field is 0.
 */
struct job {
	uint32_t id;
	pid_t pid;
	bool running;
	int stream[STREAMS];
};

static struct job jobs[MAX_JOBS];
static int channel;

static void write_all(int fd, const char *data, size_t length)
{
	for (ssize_t done; length; data += done, length -= done) {
		done = write(fd, data, length);
		if (done < 0)
			die("agent: write");
	}
}

static void read_all(char *data, size_t length)
{
	for (ssize_t done; length; data += done, length -= done) {
		done = read(channel, data, length);
		if (done <= 0)
			die("agent: read");
	}
}

static void send_frame(enum frame_kind kind, uint32_t job, int value, const char *data,
		       size_t length)
{
	const struct frame frame = { kind, job, value, length };

	write_all(channel, (const char *)&frame, sizeof(frame));
	write_all(channel, data, length);
}

static bool job_in_use(const struct job *job)
{
	return job->running || job->stream[0] || job->stream[1];
}

static struct job *job_find(uint32_t id)
{
	for (struct job *job = jobs; job < jobs + MAX_JOBS; job++)
		if (job->id == id && job_in_use(job))
			return job;
	return NULL;
}

/* Gives a free slot to a new process. Returns NULL in that process. */
static struct job *job_fork(uint32_t id)
{
	struct job *job = jobs;

	while (job_in_use(job))
		if (++job == jobs + MAX_JOBS)
			die("agent: too many jobs");
	*job = (struct job){ .id = id, .pid = fork(), .running = true };
	if (job->pid < 0)
		die("agent: fork");
	return job->pid ? job : NULL;
}

[[noreturn]] static void exec_shell(const char *command)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execl("/bin/bash", "bash", "-ec", command, NULL);
	die("/bin/bash");
}

/* @data is the command, a zero byte, and then the command's whole input. */
static void job_start(uint32_t id, const char *data, size_t length)
{
	size_t skip = strlen(data) + 1;
	int in = memfd_create("stdin", MFD_CLOEXEC);
	int out[2], err[2];
	struct job *job;

	if (in < 0 || pipe2(out, O_CLOEXEC) || pipe2(err, O_CLOEXEC))
		die("agent: pipe");
	write_all(in, data + skip, length - skip);
	lseek(in, 0, SEEK_SET);

	job = job_fork(id);
	if (!job) {
		setsid();
		dup2(in, STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		dup2(err[1], STDERR_FILENO);
		exec_shell(data);
	}
	close(in);
	close(out[1]);
	close(err[1]);
	job->stream[0] = out[0];
	job->stream[1] = err[0];
}

static void job_start_terminal(uint32_t id, const char *command)
{
	int outer, inner;
	struct job *job;

	if (openpty(&outer, &inner, NULL, NULL, NULL) || fcntl(outer, F_SETFD, FD_CLOEXEC))
		die("agent: openpty");
	job = job_fork(id);
	if (!job) {
		login_tty(inner);
		exec_shell(command);
	}
	close(inner);
	job->stream[0] = outer;
}

/* Sends what one read gives, and closes the stream at its end. */
static void job_forward(struct job *job, int index)
{
	static char data[1 << 16];
	ssize_t length = read(job->stream[index], data, sizeof(data));

	if (length > 0) {
		send_frame(STDOUT + index, job->id, 0, data, length);
		return;
	}
	close(job->stream[index]);
	job->stream[index] = 0;
}

/* One read empties a pipe, so the host has all the output before the status. */
static void job_exited(struct job *job, int status)
{
	for (int i = 0; i < STREAMS; i++) {
		struct pollfd stream = { .fd = job->stream[i], .events = POLLIN };

		if (stream.fd && poll(&stream, 1, 0) > 0)
			job_forward(job, i);
	}
	job->running = false;
	send_frame(EXIT, job->id, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
		   NULL, 0);
}

static void reap(int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(signals, &info, sizeof(info)) < 0)
		die("agent: signalfd");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for (struct job *job = jobs; job < jobs + MAX_JOBS; job++)
			if (job->running && job->pid == pid)
				job_exited(job, status);
}

static void obey(const struct frame *frame, const char *data)
{
	struct job *job = job_find(frame->job);

	switch (frame->kind) {
	case START:
		job_start(frame->job, data, frame->length);
		break;
	case START_TERMINAL:
		job_start_terminal(frame->job, data);
		break;
	case KEYS:
		if (job && job->stream[0])
			write_all(job->stream[0], data, frame->length);
		break;
	case SIGNAL:
		/* A job that has only just forked leads no process group yet. */
		if (job && kill(-job->pid, frame->value) && job->running)
			kill(job->pid, frame->value);
		break;
	case SETENV:
		setenv(data, data + strlen(data) + 1, 1);
		break;
	}
}

static void receive_frame(void)
{
	struct frame frame;
	char *data;

	read_all((char *)&frame, sizeof(frame));
	data = calloc(frame.length + 1, 1);
	if (!data)
		die("agent: calloc");
	for (size_t at = 0; !at || at < frame.length; at += PIECE) {
		read_all(data + at, MIN(frame.length - at, PIECE));
		send_frame(READY, 0, 0, NULL, 0);
	}
	obey(&frame, data);
	free(data);
}

static void serve_once(int signals)
{
	static struct pollfd watch[MAX_JOBS * STREAMS + 2];
	int slots = MAX_JOBS, count;

	while (slots && !job_in_use(&jobs[slots - 1]))
		slots--;
	count = slots * STREAMS;
	for (int i = 0; i < count; i++)
		watch[i] = (struct pollfd){ jobs[i / STREAMS].stream[i % STREAMS] ?: -1, POLLIN };
	watch[count] = (struct pollfd){ signals, POLLIN };
	watch[count + 1] = (struct pollfd){ channel, POLLIN };
	if (poll(watch, count + 2, -1) < 0)
		return;

	for (int i = 0; i < count; i++)
		if (watch[i].revents)
			job_forward(&jobs[i / STREAMS], i % STREAMS);
	if (watch[count].revents)
		reap(signals);
	if (watch[count + 1].revents & POLLIN)
		receive_frame();
}

void agent_serve(int fd)
{
	sigset_t children;
	int signals;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	signals = signalfd(-1, &children, SFD_CLOEXEC);
	if (signals < 0)
		die("agent: signalfd");

	clearenv();
	channel = fd;
	send_frame(READY, 0, 0, NULL, 0);
	for (;;)
		serve_once(signals);
}
