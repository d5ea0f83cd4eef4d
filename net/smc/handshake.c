// SPDX-License-Identifier: GPL-2.0
/*
 * The CLC handshake.
 *
 *	client				server
 *		Proposal -->
 *		<-- Accept
 *		Confirm -->
 *		<-- CONFIRM LINK -->		over RDMA, on a first contact only
 *
 * A Decline can take the place of any message, and both ends then use TCP.  The
 * worker never waits for the peer: it does what it can, and runs again when TCP,
 * the group or a deadline has news.  So a stalled handshake holds up no other.
 */
#include "negotiate.h"
#include "socket.h"
#include "stats.h"

/* Short enough that a peer which waits for our next message hears a Decline instead. */
#define SMC_ELEMENT_TIMEOUT	(5 * HZ)

enum smc_stage {
	SMC_AWAIT_TCP,
	SMC_AWAIT_PROPOSAL,
	SMC_AWAIT_ACCEPT,
	SMC_AWAIT_ELEMENT,
	SMC_AWAIT_CONFIRM,
	SMC_AWAIT_LINK,
	SMC_CONNECTED,
};

/**
 * struct smc_handshake - a handshake under way
 * @stage: what it waits for
 * @deadline: for that
 * @version: for a Decline
 * @granted: the peer may have been told of our element, and may write to it
 * @rcvlowat: the application's, which would keep TCP from reporting a short message
 * @have: how much of a message is in @wire
 * @clc: the message last read or written
 * @wire: its wire form
 */
struct smc_handshake {
	enum smc_stage stage;
	unsigned long deadline;
	u8 version;
	bool granted;
	int rcvlowat;
	unsigned int have;
	struct smc_clc clc;
	u8 wire[SMC_CLC_MAX_SIZE];
};

static int smc_advance(struct smc_handshake *hs, enum smc_stage stage)
{
	hs->stage = stage;
	hs->deadline = jiffies + (stage == SMC_AWAIT_ELEMENT ? SMC_ELEMENT_TIMEOUT :
							       SMC_PEER_TIMEOUT);
	return 0;
}

/* The messages are the first bytes of the connection, so TCP has room for them. */
static int smc_send(struct smc_sock *smc)
{
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct smc_handshake *hs = smc->handshake;
	struct kvec vec = { hs->wire };
	int sent;

	hs->clc.sender = smc_local_id;
	vec.iov_len = smc_clc_encode(hs->wire, &hs->clc);
	iov_iter_kvec(&msg.msg_iter, ITER_SOURCE, &vec, 1, vec.iov_len);
	sent = smc->family->tcp->sendmsg(smc->sock, &msg, vec.iov_len);
	if (sent != vec.iov_len)
		return sent < 0 && sent != -EAGAIN ? sent : -ENOBUFS;

	if (smc_corked(smc->sk)) {
		tcp_sock_set_cork(smc->sk, false);
		tcp_sock_set_cork(smc->sk, true);
	}
	return 0;
}

/* Read up to @size bytes of a message and no more, since the application's may follow. */
static int smc_fill(struct smc_sock *smc, unsigned int size)
{
	struct smc_handshake *hs = smc->handshake;

	while (hs->have < size) {
		struct kvec vec = { hs->wire + hs->have, size - hs->have };
		struct msghdr msg = {};
		int got;

		iov_iter_kvec(&msg.msg_iter, ITER_DEST, &vec, 1, vec.iov_len);
		got = smc->family->tcp->recvmsg(smc->sock, &msg, vec.iov_len, MSG_DONTWAIT);

		/* A peer that closes without having answered has not used our element. */
		if (!got && hs->stage == SMC_AWAIT_CONFIRM)
			hs->granted = false;
		if (got <= 0)
			return got ?: -ECONNRESET;
		hs->have += got;
	}
	return 0;
}

/* Read a message of @type, or a Decline. */
static int smc_receive(struct smc_sock *smc, enum smc_clc_type type)
{
	struct smc_handshake *hs = smc->handshake;
	int size, err;

	size = smc_fill(smc, SMC_CLC_HEADER_SIZE) ?: smc_clc_size(hs->wire);
	if (size < 0)
		return size;

	err = smc_fill(smc, size) ?: smc_clc_decode(&hs->clc, hs->wire);
	if (err)
		return err;

	hs->have = 0;
	hs->version = hs->clc.version;
	if (hs->clc.type != SMC_CLC_DECLINE)
		return hs->clc.type == type ? 0 : -EPROTO;

	smc->peer_reason = hs->clc.decline.reason;
	if (hs->clc.decline.out_of_sync && smc->conn->group) {
		guard(spinlock_bh)(&smc->conn->group->lock);
		smc_group_end(smc->conn->group, 0);
	}
	return SMC_REASON_DECLINED;
}

/* Each stage returns 0 to go on, -EAGAIN to wait, an &enum smc_reason, or an error. */
static int smc_await_tcp(struct smc_sock *smc)
{
	struct smc_handshake *hs = smc->handshake;
	struct sock *sk = smc->sk;
	bool peer_has_smc;
	int state;

	lock_sock(sk);
	state = sk->sk_state;
	peer_has_smc = tcp_sk(sk)->syn_smc;
	release_sock(sk);

	if (state == TCP_SYN_SENT || state == TCP_SYN_RECV)
		return -EAGAIN;
	if (state == TCP_CLOSE)
		return -ENOTCONN;
	if (!peer_has_smc)
		return SMC_REASON_PEER_IS_TCP;

	smc_advance(hs, SMC_AWAIT_ACCEPT);
	return smc_write_proposal(sk, &hs->clc) ?: smc_send(smc);
}

static int smc_await_proposal(struct smc_sock *smc)
{
	struct smc_handshake *hs = smc->handshake;

	return smc_receive(smc, SMC_CLC_PROPOSAL) ?: smc_read_proposal(smc->conn, &hs->clc) ?:
	       smc_advance(hs, SMC_AWAIT_ELEMENT);
}

static int smc_await_accept(struct smc_sock *smc)
{
	struct smc_handshake *hs = smc->handshake;

	return smc_receive(smc, SMC_CLC_ACCEPT) ?: smc_read_accept(smc->conn, &hs->clc) ?:
	       smc_advance(hs, SMC_AWAIT_ELEMENT);
}

static enum smc_stage smc_stage_after_confirm(const struct smc_conn *conn)
{
	return conn->founder ? SMC_AWAIT_LINK : SMC_CONNECTED;
}

static int smc_await_element(struct smc_sock *smc)
{
	struct smc_handshake *hs = smc->handshake;
	struct smc_conn *conn = smc->conn;
	int ret;

	ret = smc_write_grant(conn, &hs->clc);
	if (ret)
		return ret;

	smc_rmbe_scrub(&conn->rx.rmbe);
	hs->granted = true;
	return smc_send(smc) ?: smc_advance(hs, smc_role(smc) == SMC_SERVER ? SMC_AWAIT_CONFIRM :
						smc_stage_after_confirm(conn));
}

static int smc_await_confirm(struct smc_sock *smc)
{
	struct smc_handshake *hs = smc->handshake;

	return smc_receive(smc, SMC_CLC_CONFIRM) ?: smc_read_confirm(smc->conn, &hs->clc) ?:
	       smc_advance(hs, smc_stage_after_confirm(smc->conn));
}

/*
 * A peer that is ahead of us may already have closed, so the end of TCP means nothing
 * while the link can still come up.  Only the server declines: two Declines could cross.
 */
static int smc_await_link(struct smc_sock *smc)
{
	struct smc_conn *conn = smc->conn;
	int ret;

	if (READ_ONCE(conn->group->started))
		return smc_advance(smc->handshake, SMC_CONNECTED);

	ret = smc_receive(smc, SMC_CLC_DECLINE);
	if (ret > 0)
		return ret;
	if (!READ_ONCE(conn->group->ending))
		return -EAGAIN;
	return smc_role(smc) == SMC_SERVER ? SMC_REASON_LINK_TIMEOUT : ret;
}

static int (*const smc_stages[])(struct smc_sock *smc) = {
	[SMC_AWAIT_TCP] = smc_await_tcp,
	[SMC_AWAIT_PROPOSAL] = smc_await_proposal,
	[SMC_AWAIT_ACCEPT] = smc_await_accept,
	[SMC_AWAIT_ELEMENT] = smc_await_element,
	[SMC_AWAIT_CONFIRM] = smc_await_confirm,
	[SMC_AWAIT_LINK] = smc_await_link,
};

static int smc_handshake_run(struct smc_sock *smc)
{
	struct smc_handshake *hs = smc->handshake;
	long left;
	int ret;

	do
		ret = smc_stages[hs->stage](smc);
	while (!ret && hs->stage != SMC_CONNECTED);
	if (ret != -EAGAIN || hs->stage == SMC_AWAIT_TCP)
		return ret;

	left = hs->deadline - jiffies;
	if (left <= 0)
		return hs->stage == SMC_AWAIT_ELEMENT ? SMC_REASON_LINK_TIMEOUT : -ETIMEDOUT;

	queue_delayed_work(smc_socket_wq, &smc->work, left);
	return -EAGAIN;
}

int smc_handshake_begin(struct smc_sock *smc)
{
	struct smc_handshake *hs = kmalloc(sizeof(*hs), GFP_KERNEL);
	struct sock *sk = smc->sk;

	smc->conn = hs ? smc_conn_alloc(sk) : NULL;
	if (!smc->conn) {
		kfree(hs);
		return -ENOMEM;
	}

	smc_advance(hs, smc_role(smc) == SMC_SERVER ? SMC_AWAIT_PROPOSAL : SMC_AWAIT_TCP);
	hs->version = SMC_V1;
	hs->granted = false;
	hs->rcvlowat = xchg(&sk->sk_rcvlowat, 1);
	hs->have = 0;
	smc->handshake = hs;
	smc_set_mode(smc, SMC_MODE_HANDSHAKE);
	return 0;
}

static void smc_handshake_free(struct smc_sock *smc)
{
	cmpxchg(&smc->sk->sk_rcvlowat, 1, smc->handshake->rcvlowat);
	kfree(smc->handshake);
	smc->handshake = NULL;
}

static void smc_handshake_drop_conn(struct smc_sock *smc)
{
	if (!smc->conn->group)
		kfree(smc->conn);
	else if (smc->handshake->granted)
		smc_conn_close(smc->conn);
	else
		smc_conn_discard(smc->conn);
	smc->conn = NULL;
}

/* Call off a handshake whose worker is disabled, or is the caller. */
void smc_handshake_abandon(struct smc_sock *smc)
{
	smc_handshake_drop_conn(smc);
	smc_handshake_free(smc);
	smc_set_mode(smc, SMC_MODE_NEW);
}

static void smc_watch_tcp(struct smc_sock *smc)
{
	struct sock *sk = smc->sk;

	if (READ_ONCE(sk->sk_state) != TCP_ESTABLISHED ||
	    !skb_queue_empty_lockless(&sk->sk_receive_queue))
		smc_conn_expect(smc->conn);
}

static void smc_handshake_connect(struct smc_sock *smc)
{
	struct smc_conn *conn = smc->conn;

	smc_count_connection(sock_net(smc->sk), smc_role(smc), conn->group->terms.version);
	smc_handshake_free(smc);
	smc_conn_open(conn);
	smc_set_mode(smc, SMC_MODE_RDMA);
	smc_watch_tcp(smc);
}

static int smc_handshake_fall_back(struct smc_sock *smc, u32 reason)
{
	struct smc_handshake *hs = smc->handshake;

	hs->granted = false;
	if (reason != SMC_REASON_PEER_IS_TCP && reason != SMC_REASON_DECLINED) {
		int err;

		hs->clc.type = SMC_CLC_DECLINE;
		hs->clc.version = hs->version;
		hs->clc.decline.reason = reason;
		hs->clc.decline.out_of_sync = reason == SMC_REASON_OUT_OF_SYNC;
		err = smc_send(smc);
		if (err)
			return err;
	}

	smc_offer_option(smc->sk, false);
	smc_handshake_drop_conn(smc);
	smc_handshake_free(smc);
	smc_fall_back(smc, reason);
	return 0;
}

/* Leave the socket as TCP would after a connect() that failed with @err. */
static void smc_handshake_fail(struct smc_sock *smc, int err)
{
	struct sock *sk = smc->sk;

	if (smc->handshake->stage != SMC_AWAIT_TCP) {
		smc_count_failure(sock_net(sk), smc_role(smc));
		tcp_abort(sk, -err);
		WRITE_ONCE(sk->sk_err, -err);
	}
	smc_offer_option(sk, false);
	smc_handshake_abandon(smc);
}

void smc_handshake_work(struct work_struct *work)
{
	struct smc_sock *smc = container_of(work, struct smc_sock, work.work);
	enum smc_mode mode = smc_mode(smc);
	int ret;

	if (mode == SMC_MODE_RDMA)
		smc_watch_tcp(smc);
	if (mode != SMC_MODE_HANDSHAKE)
		return;

	ret = smc_handshake_run(smc);
	if (ret == -EAGAIN)
		return;

	if (!ret)
		smc_handshake_connect(smc);
	else if (ret > 0)
		ret = smc_handshake_fall_back(smc, ret);
	if (ret)
		smc_handshake_fail(smc, ret);

	if (smc->parent) {
		smc_listener_hand_over(smc, !ret);
	} else {
		smc->family->state_change(smc->sk);
		sk_wake_async(smc->sk, SOCK_WAKE_IO, ret ? POLL_ERR : POLL_OUT);
	}
}
