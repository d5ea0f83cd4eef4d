// SPDX-License-Identifier: GPL-2.0
/*
 * Listening.  A client's connect() needs the server's part of the handshake, whether
 * or not accept() has been called.  So a worker takes connections from TCP's queue
 * as they come, and they wait for accept() in a queue of ours.
 */
#include <linux/module.h>
#include <net/inet_common.h>

#include "cgroup.h"
#include "socket.h"

/* Handshakes do not count against the backlog, so that a few stalled ones block nobody. */
#define SMC_MAX_PENDING		4096

static void smc_release_children(struct list_head *children)
{
	struct smc_sock *child, *next;

	list_for_each_entry_safe(child, next, children, node) {
		sock_no_linger(child->sk);
		sock_release(child->sock);
	}
}

/* A child's handshake is over. */
void smc_listener_hand_over(struct smc_sock *child, bool connected)
{
	struct smc_sock *smc = child->parent;
	struct smc_listener *listener = &smc->listener;

	guard(spinlock)(&listener->lock);

	if (!listener->open)
		return;

	if (listener->num_pending-- == SMC_MAX_PENDING || !connected)
		queue_work(smc_socket_wq, &listener->work);
	list_move_tail(&child->node, connected ? &listener->ready : &listener->failed);
	if (connected) {
		WRITE_ONCE(listener->num_ready, listener->num_ready + 1);
		smc->family->data_ready(smc->sk);
	}
}

static bool smc_listener_may_take(struct smc_sock *smc)
{
	struct smc_listener *listener = &smc->listener;

	lockdep_assert_held(&listener->lock);

	return !reqsk_queue_empty(&inet_csk(smc->sk)->icsk_accept_queue) &&
	       listener->num_pending < SMC_MAX_PENDING &&
	       listener->num_ready <= READ_ONCE(smc->sk->sk_max_ack_backlog);
}

static struct smc_sock *smc_listener_take(struct smc_sock *smc)
{
	struct proto_accept_arg arg = { .flags = O_NONBLOCK, .kern = true };
	struct smc_sock *child;
	struct socket *sock;

	if (sock_create_lite(smc->family->domain, SOCK_STREAM, IPPROTO_TCP, &sock))
		return NULL;

	sock->ops = smc->family->tcp;
	child = inet_accept(smc->sock, sock, &arg) ? NULL : smc_attach(sock);
	if (child)
		sock->ops = &smc_ops;
	__module_get(sock->ops->owner);
	if (!child)
		sock_release(sock);
	return child;
}

static void smc_listener_adopt(struct smc_sock *smc, struct smc_sock *child)
{
	struct smc_listener *listener = &smc->listener;

	smc_cgroup_inherit(child->sk, smc->sk);
	child->parent = smc;
	scoped_guard(spinlock, &listener->lock) {
		list_add_tail(&child->node, &listener->pending);
		listener->num_pending++;
	}

	if (!tcp_sk(child->sk)->syn_smc) {
		smc_fall_back(child, SMC_REASON_PEER_IS_TCP);
		smc_listener_hand_over(child, true);
	} else if (smc_handshake_begin(child)) {
		smc_listener_hand_over(child, false);
	} else {
		smc_kick(child);
	}
}

static void smc_listener_work(struct work_struct *work)
{
	struct smc_sock *smc = container_of(work, struct smc_sock, listener.work);
	struct smc_listener *listener = &smc->listener;
	struct smc_sock *child;

	do {
		LIST_HEAD(failed);
		bool may_take;

		scoped_guard(spinlock, &listener->lock) {
			list_splice_init(&listener->failed, &failed);
			may_take = smc_listener_may_take(smc);
		}
		smc_release_children(&failed);

		child = may_take ? smc_listener_take(smc) : NULL;
		if (child)
			smc_listener_adopt(smc, child);
		cond_resched();
	} while (child);
}

void smc_listener_init(struct smc_listener *listener)
{
	spin_lock_init(&listener->lock);
	INIT_LIST_HEAD(&listener->pending);
	INIT_LIST_HEAD(&listener->ready);
	INIT_LIST_HEAD(&listener->failed);
	INIT_WORK(&listener->work, smc_listener_work);
	disable_work(&listener->work);
}

/* Reset every connection that has not been accepted. */
void smc_listener_stop(struct smc_sock *smc)
{
	struct smc_listener *listener = &smc->listener;
	LIST_HEAD(children);

	disable_work_sync(&listener->work);
	scoped_guard(spinlock, &listener->lock) {
		WRITE_ONCE(listener->open, false);
		list_splice_init(&listener->pending, &children);
		list_splice_init(&listener->ready, &children);
		list_splice_init(&listener->failed, &children);
		listener->num_pending = 0;
		WRITE_ONCE(listener->num_ready, 0);
	}
	smc_release_children(&children);
}

int smc_listen(struct socket *sock, int backlog)
{
	struct smc_sock *smc = smc_sk(sock->sk);
	struct smc_listener *listener = &smc->listener;
	enum smc_mode mode;
	int err;

	guard(mutex)(&smc->lock);

	mode = smc_mode(smc);
	if (mode != SMC_MODE_NEW && mode != SMC_MODE_LISTEN)
		return -EINVAL;

	smc_offer_option(sock->sk, true);
	err = smc->family->tcp->listen(sock, backlog);
	if (err) {
		smc_offer_option(sock->sk, mode == SMC_MODE_LISTEN);
		return err;
	}

	if (mode == SMC_MODE_NEW) {
		scoped_guard(spinlock, &listener->lock)
			WRITE_ONCE(listener->open, true);
		enable_work(&listener->work);
		smc_set_mode(smc, SMC_MODE_LISTEN);
	}
	queue_work(smc_socket_wq, &listener->work);
	return 0;
}

__poll_t smc_listener_poll(struct smc_sock *smc)
{
	return READ_ONCE(smc->listener.num_ready) ? EPOLLIN | EPOLLRDNORM : 0;
}

/* Whether accept() can return: with *@child, or without because the socket does not listen. */
static bool smc_listener_pop(struct smc_sock *smc, struct smc_sock **child)
{
	struct smc_listener *listener = &smc->listener;

	guard(spinlock)(&listener->lock);

	*child = list_first_entry_or_null(&listener->ready, struct smc_sock, node);
	if (!*child)
		return !listener->open;

	list_del(&(*child)->node);
	WRITE_ONCE(listener->num_ready, listener->num_ready - 1);
	if (smc_listener_may_take(smc))
		queue_work(smc_socket_wq, &listener->work);
	return true;
}

int smc_accept(struct socket *sock, struct socket *new, struct proto_accept_arg *arg)
{
	long timeout = sock_rcvtimeo(sock->sk, arg->flags & O_NONBLOCK);
	struct smc_sock *smc = smc_sk(sock->sk), *child;
	int err;

	err = smc_waited(wait_event_interruptible_timeout(*sk_sleep(sock->sk),
							  smc_listener_pop(smc, &child), timeout),
			 &timeout);
	if (err)
		return err;
	if (!child)
		return -EINVAL;

	child->parent = NULL;
	smc_move_sock(new, child->sock);
	return 0;
}
