// SPDX-License-Identifier: GPL-2.0
/* Send queues. */
#include "qp.h"
#include "verbs.h"

/* How many requests of an application are copied, and so in flight: at first, and at most. */
#define WEFT_FIRST_COPIES	4U
#define WEFT_MAX_COPIES		256U

int weft_sq_create(struct weft_sq *sq, const struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	const struct ib_qp_cap *cap = &init->cap;
	u32 slots;
	int err;

	if (cap->max_send_wr > WEFT_MAX_WR || cap->max_send_sge > WEFT_MAX_SGE ||
	    cap->max_inline_data > WEFT_MAX_INLINE)
		return -EINVAL;

	spin_lock_init(&sq->post_lock);
	sq->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	sq->data_size = max(max(cap->max_send_sge, 1U) * sizeof(struct ib_sge),
			    ALIGN((size_t)cap->max_inline_data, sizeof(struct ib_sge)));
	sq->stride = sizeof(struct weft_wqe) + sq->data_size;

	slots = roundup_pow_of_two(max(cap->max_send_wr, 1U));
	if (udata) {
		err = weft_ring_create(&sq->ring, cap->max_send_wr,
				       sizeof(struct rxe_send_wqe) + sq->data_size, udata);
		if (err)
			return err;
		sq->full_mask = min(slots, WEFT_MAX_COPIES) - 1;
		slots = min(slots, WEFT_FIRST_COPIES);
	}

	sq->mask = slots - 1;
	sq->wqes = kvmalloc_array(slots, sq->stride, WEFT_GFP);
	if (!sq->wqes) {
		weft_ring_destroy(&sq->ring);
		return -ENOMEM;
	}
	return 0;
}

void weft_sq_destroy(struct weft_sq *sq)
{
	kvfree(sq->wqes);
	weft_ring_destroy(&sq->ring);
}

/* Make room for every copy that an application may have.  Without memory, fewer still work. */
void weft_sq_grow(struct weft_qp *qp)
{
	void *wqes __free(kvfree) = NULL;
	struct weft_sq *sq = &qp->sq;

	wqes = kvmalloc_array(sq->full_mask + 1, sq->stride, WEFT_GFP);
	if (!wqes)
		return;

	guard(spinlock_bh)(&qp->req.lock);

	for (u32 i = sq->tail; i != sq->head; i++)
		memcpy(wqes + (i & sq->full_mask) * sq->stride, weft_sq_slot(sq, i), sq->stride);
	swap(sq->wqes, wqes);
	WRITE_ONCE(sq->mask, sq->full_mask);
	if (weft_ring_filled(&sq->ring, sq->head))
		weft_qp_defer(qp, WEFT_REQUESTER);
}

void weft_sq_query(const struct weft_sq *sq, struct ib_qp_cap *cap)
{
	cap->max_send_wr = min(weft_sq_is_user(sq) ? sq->ring.mask : sq->mask + 1, WEFT_MAX_WR);
	cap->max_send_sge = sq->data_size / sizeof(struct ib_sge);
	cap->max_inline_data = sq->data_size;
}

/* Free the slots before @tail for the next posts. */
static void weft_sq_release(struct weft_sq *sq, u32 tail)
{
	/* Pairs with the acquire in weft_sq_post(). */
	smp_store_release(&sq->tail, tail);
	if (weft_sq_is_user(sq))
		weft_ring_set_consumer(&sq->ring, tail);
}

/* Forget all that has been posted, with no completion. */
void weft_sq_discard(struct weft_sq *sq)
{
	if (weft_sq_is_user(sq))
		sq->head = weft_ring_producer(&sq->ring);
	weft_sq_release(sq, weft_sq_head(sq));
}

/* Copy the application's next request into the slot at the head, if there is room. */
struct weft_wqe *weft_sq_fetch(struct weft_qp *qp)
{
	struct weft_sq *sq = &qp->sq;
	struct weft_wqe *wqe = weft_sq_slot(sq, sq->head);

	lockdep_assert_held(&qp->req.lock);

	if (sq->head - sq->tail > sq->mask)
		return NULL;

	weft_wqe_from_user(qp, wqe, weft_ring_slot(&sq->ring, sq->head));
	sq->head++;
	return wqe;
}

/* Complete the oldest WQE.  Its slot is freed first, for a consumer that posts at once. */
void weft_sq_complete(struct weft_qp *qp, enum ib_wc_status status)
{
	struct weft_sq *sq = &qp->sq;
	const struct weft_wqe *wqe = weft_sq_slot(sq, sq->tail);
	enum ib_wc_opcode opcode = weft_wr_table[wqe->opcode].wc_opcode;
	bool reported = status || wqe->flags & IB_SEND_SIGNALED;
	u32 length = wqe->length;
	u64 wr_id = wqe->wr_id;

	lockdep_assert_held(&qp->req.lock);

	weft_sq_release(sq, sq->tail + 1);
	if (opcode == IB_WC_SEND && !status)
		weft_count(qp->dev, WEFT_CNT_SENDS);
	if (reported) {
		struct ib_wc wc = {
			.wr_id = wr_id,
			.status = status,
			.opcode = opcode,
			.byte_len = length,
		};

		weft_qp_add_completion(qp, qp->ibqp.send_cq, &wc, false);
	}
}

void weft_sq_flush(struct weft_qp *qp)
{
	for (int budget = WEFT_BUDGET; weft_sq_get(qp, qp->sq.tail); budget -= WEFT_MIN_COST) {
		if (budget <= 0) {
			weft_qp_defer(qp, WEFT_REQUESTER);
			break;
		}
		weft_sq_complete(qp, IB_WC_WR_FLUSH_ERR);
	}
}

static int weft_sq_post(struct weft_qp *qp, const struct ib_send_wr *wr)
	__must_hold(&qp->sq.post_lock)
{
	struct weft_sq *sq = &qp->sq;
	int err;

	if (!weft_qp_may(qp, WEFT_POST_SEND))
		return -EINVAL;
	/* Pairs with the release in weft_sq_release(). */
	if (sq->head - smp_load_acquire(&sq->tail) > sq->mask)
		return -ENOMEM;

	err = weft_wqe_from_kernel(qp, weft_sq_slot(sq, sq->head), wr);
	if (err)
		return err;

	/* Pairs with the acquire in weft_sq_head(). */
	smp_store_release(&sq->head, sq->head + 1);
	return 0;
}

int weft_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		   const struct ib_send_wr **bad_wr)
{
	struct weft_qp *qp = to_weft_qp(ibqp);
	unsigned long flags;
	int err = 0;

	if (weft_sq_is_user(&qp->sq)) {
		*bad_wr = wr;
		return wr ? -EINVAL : weft_doorbell(qp);
	}

	spin_lock_irqsave(&qp->sq.post_lock, flags);
	for (; wr; wr = wr->next) {
		err = weft_sq_post(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	spin_unlock_irqrestore(&qp->sq.post_lock, flags);

	if (weft_may_enter()) {
		weft_enter();
		weft_qp_run(qp, WEFT_REQUESTER);
		weft_leave();
	} else {
		weft_qp_defer(qp, WEFT_REQUESTER);
	}
	return err;
}
