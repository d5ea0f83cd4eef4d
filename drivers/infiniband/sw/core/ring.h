/* SPDX-License-Identifier: GPL-2.0 */
/* Queues in the rxe provider's format, which an application may have mapped. */
#ifndef WEFT_RING_H
#define WEFT_RING_H

#include <uapi/rdma/rdma_user_rxe.h>

#include "core.h"

/**
 * struct weft_ring - the trusted half of a ring
 * @buf: the indices and the slots.  If @entry is set, the application can
 *	change any byte of this at any time.
 * @entry: lets the application map @buf, and then owns it; NULL in the kernel
 * @mask: the number of slots less one, which is also the capacity
 * @own: the true value of the index that the core advances: the producer of a
 *	CQ, or the consumer of any other ring
 * @shift: log2 of the size of a slot
 */
struct weft_ring {
	struct rxe_queue_buf *buf;
	struct rdma_user_mmap_entry *entry;
	u32 mask;
	u32 own;
	u8 shift;
};

/* How far a move to a ring of another size got before the owner's lock was taken. */
struct weft_ring_move {
	u32 first;
	u32 copied;
};

int weft_ring_create(struct weft_ring *ring, u32 capacity, size_t slot_size,
		     struct ib_udata *udata);
void weft_ring_destroy(struct weft_ring *ring);
struct mminfo weft_ring_mminfo(const struct weft_ring *ring);
void weft_ring_move_start(struct weft_ring_move *move, struct weft_ring *to,
			  const struct weft_ring *from, u32 producer);
int weft_ring_move_finish(struct weft_ring_move *move, struct weft_ring *to,
			  const struct weft_ring *from, u32 producer);

static inline void *weft_ring_slot(const struct weft_ring *ring, u32 index)
{
	return ring->buf->data + ((size_t)(index & ring->mask) << ring->shift);
}

static inline u32 weft_ring_producer(const struct weft_ring *ring)
{
	/* Pairs with the producer's release: the slots before this are filled. */
	return smp_load_acquire(&ring->buf->producer_index) & ring->mask;
}

static inline u32 weft_ring_consumer(const struct weft_ring *ring)
{
	/* Pairs with the consumer's release: the slots before this are free. */
	return smp_load_acquire(&ring->buf->consumer_index) & ring->mask;
}

static inline void weft_ring_set_producer(struct weft_ring *ring, u32 index)
{
	/* The slots must be filled before the consumer learns of them. */
	smp_store_release(&ring->buf->producer_index, index & ring->mask);
}

static inline void weft_ring_set_consumer(struct weft_ring *ring, u32 index)
{
	/* The slots must be read before the producer may fill them again. */
	smp_store_release(&ring->buf->consumer_index, index & ring->mask);
}

static inline u32 weft_ring_distance(const struct weft_ring *ring, u32 first, u32 end)
{
	return (end - first) & ring->mask;
}

/* The filled slots from @index on. */
static inline u32 weft_ring_filled(const struct weft_ring *ring, u32 index)
{
	return weft_ring_distance(ring, index, weft_ring_producer(ring));
}

/* Whether a producer that stands at @index has to wait. */
static inline bool weft_ring_full(const struct weft_ring *ring, u32 index)
{
	return ((index + 1) & ring->mask) == weft_ring_consumer(ring);
}

static inline void weft_ring_consume(struct weft_ring *ring)
{
	weft_ring_set_consumer(ring, ++ring->own);
}

/* Discard whatever the ring holds, as its consumer. */
static inline void weft_ring_discard(struct weft_ring *ring)
{
	ring->own = weft_ring_producer(ring);
	weft_ring_set_consumer(ring, ring->own);
}

/* The provider's scatter lists are used as the kernel's. */
static_assert(sizeof(struct rxe_sge) == sizeof(struct ib_sge) &&
	      offsetof(struct rxe_sge, length) == offsetof(struct ib_sge, length) &&
	      offsetof(struct rxe_sge, lkey) == offsetof(struct ib_sge, lkey));

static inline size_t weft_recv_wqe_size(u32 max_sge)
{
	return sizeof(struct rxe_recv_wqe) + max_sge * sizeof(struct rxe_sge);
}

#endif
