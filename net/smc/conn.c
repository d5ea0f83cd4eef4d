// SPDX-License-Identifier: GPL-2.0
/* The life of a connection, and what the peer's CDC messages do to it. */
#include "conn.h"

/* How long an orphan waits for the peer to read more, or to close. */
#define SMC_ORPHAN_TIMEOUT	(120 * HZ)

static struct smc_conn **smc_conn_slot(struct smc_group *group, u32 token)
{
	return &group->conns[token % SMC_CONN_SLOTS];
}

static struct smc_conn *smc_next_conn(struct smc_group *group, unsigned int *slot)
{
	lockdep_assert_held(&group->lock);

	for (; *slot < SMC_CONN_SLOTS; ++*slot)
		if (group->conns[*slot])
			return group->conns[*slot];
	return NULL;
}

/* The body may free @conn. */
#define smc_for_each_conn(conn, group) \
	for (unsigned int __slot = 0; ((conn) = smc_next_conn((group), &__slot)); __slot++)

struct smc_conn *smc_conn_alloc(struct sock *sk)
{
	struct smc_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn)
		return NULL;

	conn->sk = sk;
	INIT_LIST_HEAD(&conn->stalled);
	mutex_init(&conn->rx.lock);
	conn->rx.rmbe.payer = sk;
	conn->rx.rmbe.order = smc_rmbe_order(sk);
	smc_tx_init(conn);
	return conn;
}

/* Give the connection a token, and an element if one is to be had at once. */
bool smc_conn_join(struct smc_conn *conn, struct smc_link *link)
{
	struct smc_group *group = link->group;

	lockdep_assert_held(&group->lock);

	if (group->ending || group->num_conns == SMC_CONN_SLOTS)
		return false;

	do
		conn->token = group->next_token++;
	while (!conn->token || *smc_conn_slot(group, conn->token));

	*smc_conn_slot(group, conn->token) = conn;
	group->num_conns++;
	kref_get(&group->ref);
	conn->group = group;
	conn->link = link;
	conn->granted_slot = link->slot;
	if (group->started || conn->founder)
		smc_rmbe_take(&conn->rx.rmbe, &group->rmbs);
	if (!conn->rx.rmbe.ring || conn->founder)
		smc_group_kick(group);
	return true;
}

/* Aim the connection, on its present link, at the RMB that has @key on the link in @slot. */
static bool smc_conn_aim(struct smc_conn *conn, u8 slot, u32 key)
{
	const struct smc_rkey *rmb;

	rmb = smc_rkeys_translate(&conn->group->rkeys, slot, key, conn->link->slot);
	if (rmb)
		smc_target_aim(&conn->tx.target, rmb);
	return rmb;
}

/* Take in the peer's Accept or Confirm.  This is where the write offset is computed. */
bool smc_conn_meet(struct smc_conn *conn, const struct smc_grant *grant)
{
	struct smc_group *group = conn->group;

	lockdep_assert_held(&group->lock);

	if (!conn->link)
		return false;
	if (conn->link->slot == conn->granted_slot)
		smc_rkeys_learn(&group->rkeys, conn->granted_slot, grant->rmb);

	conn->peer_token = grant->token;
	smc_target_init(&conn->tx.target, grant->order, grant->index);
	conn->peer_known = smc_conn_aim(conn, conn->granted_slot, grant->rmb.key);
	return conn->peer_known;
}

void smc_conn_set_timer(struct smc_conn *conn, unsigned long *deadline, unsigned long delay)
{
	*deadline = (jiffies + delay) ?: 1;
	timer_reduce(&conn->group->timer, *deadline);
}

/* Show the socket what the close states and the error now amount to. */
static void smc_conn_publish(struct smc_conn *conn, u8 shutdown)
{
	struct sock *sk = conn->sk;

	if (conn->error)
		shutdown = SHUTDOWN_MASK;
	if (conn->close.received)
		shutdown |= RCV_SHUTDOWN;
	if (shutdown & SEND_SHUTDOWN || conn->close.received & SMC_ENDED)
		WRITE_ONCE(conn->tx.stopped, true);

	/* A reader that sees the end of the stream must see all of the stream. */
	smp_store_release(&conn->shutdown, conn->shutdown | shutdown);
	if (sk)
		sk->sk_state_change(sk);
}

static void smc_conn_report_error(struct smc_conn *conn)
{
	if (conn->error && conn->open && conn->sk) {
		WRITE_ONCE(conn->sk->sk_err, conn->error);
		sk_error_report(conn->sk);
	}
}

static void smc_conn_fail(struct smc_conn *conn, int error)
{
	if (conn->error)
		return;

	WRITE_ONCE(conn->error, error);
	smc_conn_report_error(conn);
	smc_conn_publish(conn, 0);
}

static void smc_conn_abort(struct smc_conn *conn, int error)
{
	smc_close_request(&conn->close, SMC_ABORTED);
	smc_conn_fail(conn, error);
}

static void smc_conn_free(struct smc_conn *conn, u64 written)
{
	struct smc_group *group = conn->group;

	*smc_conn_slot(group, conn->token) = NULL;
	if (!--group->num_conns)
		group->idle_since = jiffies;
	list_del(&conn->stalled);
	smc_tx_free(conn);
	if (conn->rx.rmbe.ring)
		smc_rmbe_give_back(&conn->rx.rmbe, written);
	kfree(conn);
}

/* Send what is due, and free an orphan that has nothing left to wait for. */
static void smc_conn_settle(struct smc_conn *conn)
{
	const struct smc_close *close = &conn->close;

	smc_tx_push(conn);
	if (conn->sk || conn->in_flight || (conn->link && conn->open && !(close->sent & SMC_ENDED)))
		return;

	if (conn->net) {
		put_net(conn->net);
		conn->net = NULL;
	}
	if (!conn->link || close->received & SMC_ENDED)
		smc_conn_free(conn, conn->error ? U64_MAX : conn->rx.produced);
}

/* The handshake has succeeded. */
void smc_conn_open(struct smc_conn *conn)
{
	guard(spinlock_bh)(&conn->group->lock);

	conn->open = true;
	smc_conn_report_error(conn);
	smc_tx_push(conn);
}

/*
 * TCP shows that the peer has closed or declined.  Its first CDC message may be
 * behind that, but if none comes it never had the connection.
 */
void smc_conn_expect(struct smc_conn *conn)
{
	guard(spinlock_bh)(&conn->group->lock);

	if (!conn->rx.heard && !conn->give_up_at)
		smc_conn_set_timer(conn, &conn->give_up_at, SMC_PEER_TIMEOUT);
}

/* @how is as &sock.sk_shutdown. */
void smc_conn_shutdown(struct smc_conn *conn, u8 how)
{
	guard(spinlock_bh)(&conn->group->lock);

	smc_conn_publish(conn, how);
	if (how & SEND_SHUTDOWN) {
		smc_close_request(&conn->close, SMC_DONE_WRITING);
		smc_tx_release(conn);
	}
}

static void smc_conn_orphan(struct smc_conn *conn)
{
	struct sock *sk = conn->sk;
	bool reset = sock_flag(sk, SOCK_LINGER) && !READ_ONCE(sk->sk_lingertime);

	conn->sk = NULL;
	if (reset || !conn->open || conn->rx.produced != conn->rx.consumed)
		smc_conn_abort(conn, ECONNRESET);
	else
		smc_close_request(&conn->close, SMC_CLOSED);

	smc_tx_release(conn);
	if (conn->tx.sent != conn->tx.written)
		conn->net = get_net(sock_net(sk));
	smc_conn_set_timer(conn, &conn->give_up_at,
			   conn->open ? SMC_ORPHAN_TIMEOUT : 2 * SMC_PEER_TIMEOUT);
	smc_conn_settle(conn);
}

static void smc_conn_leave(struct smc_conn *conn, bool peer_may_write)
{
	struct smc_group *group = conn->group;

	scoped_guard(spinlock_bh, &group->lock) {
		if (conn->founder && !group->started)
			smc_group_end(group, 0);
		if (peer_may_write)
			smc_conn_orphan(conn);
		else
			smc_conn_free(conn, conn->rx.produced);
	}
	smc_group_put(group);
}

/* The socket is going.  What it has accepted is still delivered, as with TCP. */
void smc_conn_close(struct smc_conn *conn)
{
	smc_conn_leave(conn, true);
}

/* The handshake has failed in a way that leaves the peer no element to write to. */
void smc_conn_discard(struct smc_conn *conn)
{
	smc_conn_leave(conn, false);
}

static void smc_conn_take_state(struct smc_conn *conn, u8 state)
{
	smc_close_receive(&conn->close, state);
	if (state & SMC_ABORTED)
		smc_conn_fail(conn, ECONNRESET);
	else
		smc_conn_publish(conn, 0);
}

static void smc_conn_apply(struct smc_conn *conn, const struct smc_cdc *cdc)
{
	struct smc_rx *rx = &conn->rx;
	struct smc_tx *tx = &conn->tx;
	u64 produced = rx->produced;
	u64 consumed = tx->consumed;
	struct sock *sk = conn->sk;

	if (!smc_seq_after(be16_to_cpu(cdc->seq), rx->seq))
		return;

	rx->seq = be16_to_cpu(cdc->seq);
	rx->eager = cdc->flags & (SMC_CDC_URGENT | SMC_CDC_WANTS_UPDATE);
	WRITE_ONCE(rx->heard, true);
	if (unlikely(!smc_cursor_follow(&produced, cdc->produced, rx->rmbe.order,
					rx->reported + BIT(rx->rmbe.order)) ||
		     !smc_cursor_follow(&consumed, cdc->consumed, tx->target.order,
					tx->announced))) {
		smc_conn_abort(conn, EPROTO);
		smc_close_receive(&conn->close, cdc->state);
		return;
	}

	if (sk && !rx->doubt.active)
		conn->give_up_at = 0;
	else if (!sk && consumed != tx->consumed)
		smc_conn_set_timer(conn, &conn->give_up_at, SMC_ORPHAN_TIMEOUT);
	tx->consumed = consumed;

	if (produced != rx->produced && !conn->error) {
		/* Pairs with smc_rx_available(), so that the data is read after its cursor. */
		smp_store_release(&rx->produced, produced);
		if (!sk)
			smc_conn_abort(conn, ECONNRESET);
		else if (conn->open)
			sk->sk_data_ready(sk);
	}
	if (unlikely(cdc->state & ~conn->close.received))
		smc_conn_take_state(conn, cdc->state);
}

/* The two links complete separately, so the missing message may only be late. */
static void smc_conn_validate(struct smc_conn *conn, struct smc_link *link, u16 seq)
{
	struct smc_rx *rx = &conn->rx;

	if (!smc_seq_after(seq, rx->seq) || rx->doubt.active)
		return;

	rx->doubt.active = true;
	rx->doubt.slot = link->slot;
	rx->doubt.seq = seq;
	rx->doubt.held = smc_cdc(conn->token, rx->seq);
	smc_conn_set_timer(conn, &conn->give_up_at, SMC_PEER_TIMEOUT);
}

static void smc_conn_apply_in_doubt(struct smc_conn *conn, struct smc_link *link,
				    const struct smc_cdc *cdc)
{
	struct smc_rx *rx = &conn->rx;

	if (link->slot == rx->doubt.slot) {
		rx->doubt.held = *cdc;
		return;
	}

	rx->doubt.active = smc_seq_after(rx->doubt.seq, be16_to_cpu(cdc->seq));
	smc_conn_apply(conn, cdc);
	if (!rx->doubt.active)
		smc_conn_apply(conn, &rx->doubt.held);
}

void smc_conn_receive(struct smc_link *link, const struct smc_cdc *cdc)
{
	u32 token = be32_to_cpu(cdc->token);
	struct smc_conn *conn = *smc_conn_slot(link->group, token);

	/* A message for a connection that has been freed is normal after a failover. */
	if (unlikely(!conn || conn->token != token || !conn->rx.rmbe.ring))
		return;

	if (unlikely(cdc->flags & SMC_CDC_FAILOVER))
		smc_conn_validate(conn, link, be16_to_cpu(cdc->seq));
	else if (unlikely(conn->rx.doubt.active))
		smc_conn_apply_in_doubt(conn, link, cdc);
	else
		smc_conn_apply(conn, cdc);
	smc_conn_settle(conn);
}

void smc_conn_delivered(const struct smc_receipt *receipt)
{
	struct smc_conn *conn = receipt->conn;

	conn->in_flight--;
	conn->tx.done_seq = receipt->seq;
	smc_tx_delivered(conn, receipt->sent);
	if (!conn->sk)
		smc_conn_settle(conn);
}

static void smc_conn_move(struct smc_conn *conn, struct smc_link *to)
{
	u8 slot = conn->link->slot;

	list_del_init(&conn->stalled);
	conn->in_flight = 0;
	smc_tx_rewind(conn);
	conn->link = to;

	/* A peer that has closed has said all that it will, so there is nothing to report. */
	if (!to && !(conn->close.received & SMC_ENDED))
		smc_conn_fail(conn, ECONNABORTED);
	if (!to || !conn->peer_known)
		return;

	if (!smc_conn_aim(conn, slot, conn->tx.target.rkey) && smc_close_may_write(&conn->close))
		smc_conn_abort(conn, ECONNABORTED);
	conn->close.sent = 0;
	conn->tx.validate = true;
	conn->tx.refresh = true;
}

/* @from has been drained.  Whatever it did not complete is sent again on @to, if there is one. */
void smc_conns_move(struct smc_group *group, struct smc_link *from, struct smc_link *to)
{
	struct smc_conn *conn;

	smc_for_each_conn(conn, group) {
		if (conn->link == from) {
			smc_conn_move(conn, to);
			smc_conn_settle(conn);
		}
	}
}

/* First abort.  If an orphan's peer does not answer even that, act as if it had. */
static void smc_conn_give_up(struct smc_conn *conn)
{
	conn->rx.doubt.active = false;
	if (!conn->sk && (conn->error || conn->close.sent & SMC_ENDED))
		smc_close_receive(&conn->close, SMC_ABORTED);
	else if (!conn->sk)
		smc_conn_set_timer(conn, &conn->give_up_at, SMC_PEER_TIMEOUT);
	smc_conn_abort(conn, ECONNRESET);
}

static bool smc_deadline_passed(struct smc_group *group, unsigned long *deadline)
{
	if (!*deadline)
		return false;

	if (time_before(jiffies, *deadline)) {
		timer_reduce(&group->timer, *deadline);
		return false;
	}
	*deadline = 0;
	return true;
}

void smc_conns_expire(struct smc_group *group)
{
	struct smc_conn *conn;

	smc_for_each_conn(conn, group) {
		if (smc_deadline_passed(group, &conn->tx.uncork_at))
			smc_tx_release(conn);
		if (smc_deadline_passed(group, &conn->give_up_at)) {
			smc_conn_give_up(conn);
			smc_conn_settle(conn);
		}
	}
}

void smc_conns_wake_handshakes(struct smc_group *group)
{
	struct smc_conn *conn;

	smc_for_each_conn(conn, group)
		if (!conn->open)
			smc_conn_publish(conn, 0);
}

unsigned int smc_conns_on_link(const struct smc_link *link)
{
	struct smc_conn *conn;
	unsigned int count = 0;

	smc_for_each_conn(conn, link->group)
		count += conn->link == link;
	return count;
}

static bool smc_conn_lacks_element(const struct smc_conn *conn)
{
	return !conn->rx.rmbe.ring && !conn->error;
}

/* Give elements to those that lack one.  Returns one that there is no room for, or NULL. */
const struct smc_rmbe *smc_conns_supply(struct smc_group *group)
{
	const struct smc_rmbe *lacking = NULL;
	struct smc_conn *conn;

	smc_for_each_conn(conn, group) {
		struct smc_rmbe *rmbe = &conn->rx.rmbe;

		if (!smc_conn_lacks_element(conn) || (lacking && lacking->order == rmbe->order))
			continue;
		if (smc_rmbe_take(rmbe, &group->rmbs))
			smc_conn_publish(conn, 0);
		else
			lacking = rmbe;
	}
	return lacking;
}

/* No RMB could be made for @wanted, so none can for those like it. */
void smc_conns_refuse(struct smc_group *group, const struct smc_rmbe *wanted)
{
	struct smc_conn *conn;

	smc_for_each_conn(conn, group)
		if (smc_conn_lacks_element(conn) && conn->rx.rmbe.order == wanted->order)
			smc_conn_fail(conn, ENOMEM);
}
