/* SPDX-License-Identifier: GPL-2.0 */
/* Send queues. */
#ifndef WEFT_SQ_H
#define WEFT_SQ_H

#include "key.h"
#include "ring.h"

enum weft_wr_kind {
	WEFT_WR_INVALID,
	WEFT_WR_MESSAGE,	/* carries data, and an ACK completes it */
	WEFT_WR_READ,
	WEFT_WR_QUESTION,	/* one packet, which only its own reply completes */
	WEFT_WR_LOCAL,		/* sends nothing */
};

/* What a work request's opcode calls for.  BTH opcodes lack their transport bits. */
struct weft_wr_info {
	u8 kind;
	u8 wc_opcode;
	u8 only;
	u8 first;
	u8 middle;
	u8 last;
};

extern const struct weft_wr_info weft_wr_table[];

/**
 * struct weft_wqe - the trusted copy of a send work request
 * @wr_id: as posted
 * @length: the bytes that it moves or flushes
 * @psn: once it is started, its first PSN
 * @packets: once it is started, the PSNs that it takes
 * @opcode: enum ib_wr_opcode, always a row of weft_wr_table
 * @flags: enum ib_send_flags
 * @status: the error to complete it with, once those before it have completed
 * @num_sge: the length of @sge
 * @imm: immediate data
 * @invalidate: the key to revoke, here or at the peer
 * @remote: for operations on the peer's memory
 * @ud: for datagrams; an application names its AH by number
 * @bind: for binding a window
 * @reg: for fast registration
 * @sge: the scatter list, or with IB_SEND_INLINE the data itself
 */
struct weft_wqe {
	u64 wr_id;
	u32 length;
	u32 psn;
	u32 packets;
	u8 opcode;
	u8 flags;
	u8 status;
	u8 num_sge;
	union {
		__be32 imm;
		u32 invalidate;
	};
	union {
		struct {
			u64 addr;
			u64 operand;
			u64 compare;
			u32 rkey;
			u8 placement;
			u8 selectivity;
		} remote;
		struct {
			struct ib_ah *ah;
			u32 ah_num;
			u32 qpn;
			u32 qkey;
			u16 pkey_index;
		} ud;
		struct weft_bind bind;
		struct {
			struct weft_mr *mr;
			u32 key;
			u32 access;
		} reg;
	};
	struct ib_sge sge[];
};

/**
 * struct weft_sq - a send queue
 * @ring: where an application posts; unused in the kernel
 * @wqes: a kernel QP's whole queue, or copies of the oldest entries of @ring
 * @stride: the size of each
 * @mask: their number less one
 * @full_mask: what @mask grows to once an application's requests leave in packets
 * @head: counts the entries that have been put in @wqes
 * @tail: counts those that have completed
 * @data_size: the room in each for a scatter list or inline data
 * @signal_all: every request completes with a CQE
 * @post_lock: serialises kernel posts, which alone then move @head; taken with
 *	interrupts off
 *
 * All else that changes is under the requester's lock.
 */
struct weft_sq {
	struct weft_ring ring;
	void *wqes;
	u32 stride;
	u32 mask;
	u32 full_mask;
	u32 head;
	u32 tail;
	u16 data_size;
	bool signal_all;
	spinlock_t post_lock;	/* see above */
};

static inline struct weft_wqe *weft_sq_slot(const struct weft_sq *sq, u32 index)
{
	return sq->wqes + (size_t)(index & sq->mask) * sq->stride;
}

static inline bool weft_sq_is_user(const struct weft_sq *sq)
{
	return sq->ring.buf;
}

static inline u32 weft_sq_head(const struct weft_sq *sq)
{
	/* Pairs with the release in weft_sq_post(). */
	return smp_load_acquire(&sq->head);
}

static inline bool weft_sq_can_grow(const struct weft_sq *sq)
{
	return READ_ONCE(sq->mask) < sq->full_mask;
}

static inline enum weft_wr_kind weft_wqe_kind(const struct weft_wqe *wqe)
{
	return weft_wr_table[wqe->opcode].kind;
}

/* The position @offset bytes into the request's own buffer. */
static inline struct weft_cursor weft_wqe_cursor(const struct ib_qp *qp, const struct weft_wqe *wqe,
						 u32 offset, u32 access)
{
	if (wqe->flags & IB_SEND_INLINE)
		return weft_memory((void *)wqe->sge + offset);
	return weft_scatter(qp, wqe->sge, offset, access);
}

/* sq.c */
int weft_sq_create(struct weft_sq *sq, const struct ib_qp_init_attr *init, struct ib_udata *udata);
void weft_sq_destroy(struct weft_sq *sq);
void weft_sq_grow(struct weft_qp *qp);
void weft_sq_query(const struct weft_sq *sq, struct ib_qp_cap *cap);
void weft_sq_discard(struct weft_sq *sq);
struct weft_wqe *weft_sq_fetch(struct weft_qp *qp);
void weft_sq_complete(struct weft_qp *qp, enum ib_wc_status status);
void weft_sq_flush(struct weft_qp *qp);

/* wqe.c */
void weft_wqe_from_user(const struct weft_qp *qp, struct weft_wqe *wqe,
			const struct rxe_send_wqe *posted);
int weft_wqe_from_kernel(const struct weft_qp *qp, struct weft_wqe *wqe,
			 const struct ib_send_wr *wr);

#endif
