/* SPDX-License-Identifier: GPL-2.0 */
#ifndef WEFT_SMC_CONN_H
#define WEFT_SMC_CONN_H

#include <net/sock.h>

#include "close.h"
#include "group.h"

/* The send buffer is a ring of chunks, which exist only while they hold data. */
#define SMC_CHUNK_ORDER		15
#define SMC_CHUNK_SIZE		BIT(SMC_CHUNK_ORDER)
#define SMC_MAX_SEND_BUFFER	SZ_256K
#define SMC_CHUNKS		(SMC_MAX_SEND_BUFFER / SMC_CHUNK_SIZE + 1)

struct smc_chunk {
	void *data;
	u64 dma;
	bool mapped;
};

/**
 * struct smc_tx - the stream to the peer; @done <= @sent <= @released <= @written
 * @written: how far the application has filled the send buffer
 * @released: how far no cork holds the data back
 * @sent: how far it has been posted
 * @done: how far it is known to have arrived
 * @announced: how far a CDC message has told of it; beyond @sent only after a failover
 * @consumed: how far the peer has read
 * @target: where it goes
 * @limit: of @written - @done
 * @seq: of the last CDC message
 * @done_seq: of the last one that is known to have arrived
 * @filling: a sender is copying to the chunk at @written
 * @stopped: no more data is accepted
 * @wants_space: somebody waits to be told that there is room
 * @validate: the peer has to be told of a failover
 * @refresh: it needs a CDC message even if nothing has changed
 * @uncork_at: when all that is written will be released, or 0
 * @lock: held by a sender while it copies
 * @chunks: the send buffer
 */
struct smc_tx {
	u64 written;
	u64 released;
	u64 sent;
	u64 done;
	u64 announced;
	u64 consumed;
	struct smc_target target;
	u32 limit;
	u16 seq;
	u16 done_seq;
	bool filling;
	bool stopped;
	bool wants_space;
	bool validate;
	bool refresh;
	unsigned long uncork_at;
	struct mutex lock;	/* see above */
	struct smc_chunk chunks[SMC_CHUNKS];
};

/**
 * struct smc_rx - the stream from the peer; @reported <= @consumed <= @produced
 * @produced: how far the peer has announced it
 * @consumed: how far the application has read
 * @reported: how far the peer has been told of that
 * @rmbe: where it is; has no ring until the group can supply one
 * @seq: of the latest CDC message
 * @heard: there has been one
 * @eager: the peer wants to hear of every byte that is read
 * @lock: held by a reader while it copies
 * @doubt: after a failover, the peer says that the old link delivered a message that
 *	has not been seen.  Until it is, the last message from the new link is held.
 */
struct smc_rx {
	u64 produced;
	u64 consumed;
	u64 reported;
	struct smc_rmbe rmbe;
	u16 seq;
	bool heard;
	bool eager;
	struct mutex lock;	/* see above */
	struct {
		bool active;
		u8 slot;
		u16 seq;
		struct smc_cdc held;
	} doubt;
};

/**
 * struct smc_conn - the RDMA side of a socket, under its group's lock
 * @group: its group
 * @link: the link that it sends on; NULL once the group has lost them all
 * @sk: the socket, which is woken through its callbacks.  Without one the connection is an
 *	orphan, and is freed when neither the peer nor the device can touch its buffers.
 * @net: held while an orphan has data to deliver
 * @token: names it in the peer's messages
 * @peer_token: names it in ours
 * @granted_slot: of the link that the server named for it
 * @founder: it made the group, which cannot start without it
 * @peer_known: the peer's element and token have arrived
 * @open: the handshake is over, and errors are the application's
 * @shutdown: as &sock.sk_shutdown; read without the lock
 * @close: the close states
 * @error: why it has failed, or 0
 * @in_flight: its posts that have not completed
 * @give_up_at: when to stop waiting for the peer, or 0
 * @stalled: in its link's list, while it waits for room
 * @tx: the stream to the peer
 * @rx: the stream from it
 */
struct smc_conn {
	struct smc_group *group;
	struct smc_link *link;
	struct sock *sk;
	struct net *net;
	u32 token;
	u32 peer_token;
	u8 granted_slot;
	bool founder;
	bool peer_known;
	bool open;
	u8 shutdown;
	struct smc_close close;
	int error;
	unsigned int in_flight;
	unsigned long give_up_at;
	struct list_head stalled;
	struct smc_tx tx;
	struct smc_rx rx;
};

/* Turn what wait_event_interruptible_timeout() returned into 0 or an error, and charge it. */
static inline int smc_waited(long left, long *timeout)
{
	if (left <= 0)
		return left && *timeout ? sock_intr_errno(*timeout) : -EAGAIN;

	*timeout = min(*timeout, left);
	return 0;
}

/* conn.c, for the socket and its handshake */
struct smc_conn *smc_conn_alloc(struct sock *sk);
void smc_conn_open(struct smc_conn *conn);
void smc_conn_expect(struct smc_conn *conn);
void smc_conn_shutdown(struct smc_conn *conn, u8 how);
void smc_conn_close(struct smc_conn *conn);
void smc_conn_discard(struct smc_conn *conn);

/* conn.c, with the group's lock */
bool smc_conn_join(struct smc_conn *conn, struct smc_link *link);
bool smc_conn_meet(struct smc_conn *conn, const struct smc_grant *grant);
void smc_conn_set_timer(struct smc_conn *conn, unsigned long *deadline, unsigned long delay);
void smc_conn_receive(struct smc_link *link, const struct smc_cdc *cdc);
void smc_conn_delivered(const struct smc_receipt *receipt);
void smc_conns_move(struct smc_group *group, struct smc_link *from, struct smc_link *to);
void smc_conns_expire(struct smc_group *group);
void smc_conns_wake_handshakes(struct smc_group *group);
unsigned int smc_conns_on_link(const struct smc_link *link);
const struct smc_rmbe *smc_conns_supply(struct smc_group *group);
void smc_conns_refuse(struct smc_group *group, const struct smc_rmbe *wanted);

/* tx.c */
int smc_tx_sendmsg(struct smc_conn *conn, struct msghdr *msg, bool more);
bool smc_tx_writable(struct smc_conn *conn);
u32 smc_tx_unsent(struct smc_conn *conn);
void smc_tx_uncork(struct smc_conn *conn);
void smc_tx_linger(struct smc_conn *conn, long timeout);
void smc_tx_free_spares(struct smc_group *group);

/* tx.c, with the group's lock */
void smc_tx_init(struct smc_conn *conn);
void smc_tx_release(struct smc_conn *conn);
void smc_tx_push(struct smc_conn *conn);
void smc_tx_delivered(struct smc_conn *conn, u64 pos);
void smc_tx_rewind(struct smc_conn *conn);
void smc_tx_free(struct smc_conn *conn);

/* rx.c */
int smc_rx_recvmsg(struct smc_conn *conn, struct msghdr *msg, size_t len, int flags);
u32 smc_rx_available(const struct smc_conn *conn);
bool smc_rx_readable(const struct smc_conn *conn);

/*
 * Whether the peer should be told how much has been read.  A sender that is blocked
 * has filled the ring, so there is always enough left to read for this to come true.
 */
static inline bool smc_rx_report_due(const struct smc_rx *rx)
{
	u64 unreported = rx->consumed - rx->reported;

	return unreported >= BIT(rx->rmbe.order) / 4 || (unreported && rx->eager);
}

#endif
