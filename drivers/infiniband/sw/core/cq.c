// SPDX-License-Identifier: GPL-2.0
/* Completion queues. */
#include <rdma/uverbs_ioctl.h>

#include "cq.h"
#include "verbs.h"

/* IBV_WC_WITH_INV, which is not the bit that the kernel uses. */
#define WEFT_USER_WC_WITH_INV	BIT(3)

/*
 * A peer's reply can overtake the ACK of the message that it answers.  A program that
 * counts on the other order, as `ib_send_lat -e` does, then polls one entry behind.
 */
#define WEFT_MIN_CQE		2U

static struct lock_class_key weft_user_cq_class;

static void weft_cq_notify_work(struct work_struct *work)
{
	struct ib_cq *ibcq = &container_of(work, struct weft_cq, notify_work)->ibcq;

	ibcq->comp_handler(ibcq, ibcq->cq_context);
}

static void weft_cq_error_work(struct work_struct *work)
{
	struct ib_cq *ibcq = &container_of(work, struct weft_cq, error_work)->ibcq;
	struct ib_event event = {
		.device = ibcq->device,
		.element.cq = ibcq,
		.event = IB_EVENT_CQ_ERR,
	};

	if (ibcq->event_handler)
		ibcq->event_handler(&event, ibcq->cq_context);
}

/* Creating and resizing both answer with just the ring's mapping. */
static int weft_cq_create_ring(struct weft_ring *ring, u32 cqe, struct ib_udata *udata)
{
	struct rxe_create_cq_resp resp;
	int err;

	if (!cqe || cqe > WEFT_MAX_CQE)
		return -EINVAL;

	err = weft_ring_create(ring, max(cqe, WEFT_MIN_CQE),
			       udata ? sizeof(struct ib_uverbs_wc) : sizeof(struct ib_wc), udata);
	if (err)
		return err;

	resp.mi = weft_ring_mminfo(ring);
	err = weft_respond_to_user(udata, &resp, sizeof(resp));
	if (err)
		weft_ring_destroy(ring);
	return err;
}

int weft_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		   struct uverbs_attr_bundle *attrs)
{
	struct weft_cq *cq = to_weft_cq(ibcq);
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;

	err = weft_cq_create_ring(&cq->ring, attr->cqe, attrs ? &attrs->driver_udata : NULL);
	if (err)
		return err;

	ibcq->cqe = cq->ring.mask;
	cq->user = cq->ring.entry;
	spin_lock_init(&cq->lock);
	if (cq->user)
		lockdep_set_class(&cq->lock, &weft_user_cq_class);
	mutex_init(&cq->resize_lock);
	INIT_WORK(&cq->notify_work, weft_cq_notify_work);
	INIT_WORK(&cq->error_work, weft_cq_error_work);
	return 0;
}

int weft_resize_cq(struct ib_cq *ibcq, COMPAT_CQ_SIZE cqe, struct ib_udata *udata)
{
	struct weft_cq *cq = to_weft_cq(ibcq);
	struct weft_ring_move move;
	struct weft_ring ring;
	u32 producer;
	int err;

	guard(mutex)(&cq->resize_lock);

	err = weft_cq_create_ring(&ring, cqe, udata);
	if (err)
		return err;

	scoped_guard(spinlock_irqsave, &cq->lock)
		producer = cq->ring.own;
	weft_ring_move_start(&move, &ring, &cq->ring, producer);
	scoped_guard(spinlock_irqsave, &cq->lock) {
		err = weft_ring_move_finish(&move, &ring, &cq->ring, cq->ring.own);
		if (!err) {
			ring.own = weft_ring_producer(&ring);
			swap(cq->ring, ring);
			ibcq->cqe = cq->ring.mask;
		}
	}
	weft_ring_destroy(&ring);
	return err;
}

int weft_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct weft_cq *cq = to_weft_cq(ibcq);

	cancel_work_sync(&cq->notify_work);
	cancel_work_sync(&cq->error_work);
	weft_ring_destroy(&cq->ring);
	return 0;
}

int weft_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc)
{
	struct weft_cq *cq = to_weft_cq(ibcq);
	struct weft_ring *ring = &cq->ring;
	u32 first;
	int count;

	guard(spinlock_irqsave)(&cq->lock);

	first = weft_ring_consumer(ring);
	count = min_t(int, max, weft_ring_filled(ring, first));
	for (int i = 0; i < count; i++)
		wc[i] = *(struct ib_wc *)weft_ring_slot(ring, first + i);
	weft_ring_set_consumer(ring, first + count);
	return count;
}

/* The completions that have yet to be polled. */
u32 weft_cq_backlog(struct weft_cq *cq)
{
	guard(spinlock_irqsave)(&cq->lock);

	return weft_ring_filled(&cq->ring, weft_ring_consumer(&cq->ring));
}

int weft_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct weft_cq *cq = to_weft_cq(ibcq);

	guard(spinlock_irqsave)(&cq->lock);

	cq->armed |= flags & IB_CQ_SOLICITED_MASK;
	return flags & IB_CQ_REPORT_MISSED_EVENTS &&
	       weft_ring_filled(&cq->ring, weft_ring_consumer(&cq->ring));
}

static void weft_cq_store_user(struct ib_uverbs_wc *slot, const struct ib_wc *wc)
{
	*slot = (struct ib_uverbs_wc) {
		.wr_id = wc->wr_id,
		.status = wc->status,
		.opcode = wc->opcode,
		.byte_len = wc->byte_len,
		.ex.imm_data = wc->ex.imm_data,
		.qp_num = wc->qp->qp_num,
		.src_qp = wc->src_qp,
		/* The higher flags mean other things to libibverbs. */
		.wc_flags = wc->wc_flags & (IB_WC_GRH | IB_WC_WITH_IMM),
		.pkey_index = wc->pkey_index,
		.slid = wc->slid,
		.sl = wc->sl,
		.dlid_path_bits = wc->dlid_path_bits,
		.port_num = wc->port_num,
	};
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE)
		slot->wc_flags |= WEFT_USER_WC_WITH_INV;
}

static bool weft_cq_store(struct weft_cq *cq, const struct ib_wc *wc)
	__must_hold(&cq->lock)
{
	struct weft_ring *ring = &cq->ring;
	void *slot = weft_ring_slot(ring, ring->own);

	if (unlikely(weft_ring_full(ring, ring->own))) {
		if (!cq->overrun)
			queue_work(weft_wq, &cq->error_work);
		cq->overrun = true;
		return false;
	}

	if (ring->entry)
		weft_cq_store_user(slot, wc);
	else
		*(struct ib_wc *)slot = *wc;
	weft_ring_set_producer(ring, ++ring->own);
	cq->overrun = false;
	return true;
}

/* Whether the completion is the one that the CQ was armed for. */
static bool weft_cq_fires(struct weft_cq *cq, const struct ib_wc *wc, bool solicited)
	__must_hold(&cq->lock)
{
	u8 wakes = solicited || wc->status ? IB_CQ_SOLICITED_MASK : IB_CQ_NEXT_COMP;

	if (!(cq->armed & wakes) || !cq->ibcq.comp_handler)
		return false;

	cq->armed = 0;
	return true;
}

/*
 * A consumer's own handler may take the locks under which it posts, so it needs a
 * softirq.  Those of ib_uverbs and of ib_alloc_cq() only wake whoever polls.
 */
static void weft_cq_notify(struct weft_cq *cq)
	__must_hold(&cq->lock)
{
	struct ib_cq *ibcq = &cq->ibcq;

	if (cq->user || ibcq->wc)
		ibcq->comp_handler(ibcq, ibcq->cq_context);
	else
		queue_work(system_bh_wq, &cq->notify_work);
}

static bool weft_cq_report(struct weft_cq *cq, const struct ib_wc *wc, bool solicited)
	__must_hold(&cq->lock)
{
	if (!weft_cq_store(cq, wc))
		return false;

	if (weft_cq_fires(cq, wc, solicited))
		weft_cq_notify(cq);
	return true;
}

/* Add a completion, from a section, and raise the event that is due.  Fails if the CQ is full. */
__flatten bool weft_cq_add(struct weft_cq *cq, const struct ib_wc *wc, bool solicited)
{
	/* Only the kernel's consumers poll with interrupts off. */
	if (cq->user) {
		guard(spinlock)(&cq->lock);
		return weft_cq_report(cq, wc, solicited);
	}

	guard(spinlock_irqsave)(&cq->lock);
	return weft_cq_report(cq, wc, solicited);
}

/* Take out a kernel QP's completions, which point to it. */
void weft_cq_purge(struct weft_cq *cq, const struct ib_qp *qp)
{
	struct weft_ring *ring = &cq->ring;
	u32 first, kept;

	guard(spinlock_irqsave)(&cq->lock);

	if (ring->entry)
		return;

	first = weft_ring_consumer(ring);
	kept = first;
	for (u32 i = 0, count = weft_ring_filled(ring, first); i < count; i++) {
		struct ib_wc *wc = weft_ring_slot(ring, first + i);

		if (wc->qp != qp)
			*(struct ib_wc *)weft_ring_slot(ring, kept++) = *wc;
	}
	ring->own = kept;
	weft_ring_set_producer(ring, kept);
}
