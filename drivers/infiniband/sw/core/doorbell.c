// SPDX-License-Identifier: GPL-2.0
/*
 * An application's doorbell, which as a rule runs the requester at once.
 *
 * A trip through the network stack costs far more than a post does.  So while an
 * application posts faster than its packets can leave, and is not waiting for any
 * of them, there are two better ways.  Small messages for one QP are held briefly,
 * to leave as one train.  Those for many QPs go to the worker, which may find
 * an idle CPU.
 */
#include "cq.h"
#include "qp.h"

#define WEFT_STREAM_DOORBELLS	16
#define WEFT_STREAM_END_NS	NSEC_PER_MSEC
/* With this many completions to poll, an application is not waiting for the next. */
#define WEFT_CQ_BACKLOG		8

#define WEFT_SMALL_MESSAGE	SZ_4K
#define WEFT_MAX_HELD		32
#define WEFT_MAX_HELD_BYTES	SZ_64K
#define WEFT_MAX_HOLD_NS	(200 * NSEC_PER_USEC)
/* A hold is at most one part in this of the stream's age. */
#define WEFT_AGE_PER_HOLD	8

/**
 * struct weft_stream - the doorbells that have rung on one CPU in quick succession
 * @began: when the first rang, in ns
 * @returned: when the last one ended
 * @cost: how long the last one that sent packets took
 * @length: their number, up to WEFT_STREAM_DOORBELLS
 * @qpn: the QP of the last
 */
struct weft_stream {
	u64 began;
	u64 returned;
	u64 cost;
	u32 length;
	u32 qpn;
};

static DEFINE_PER_CPU(struct weft_stream, weft_streams);

static bool weft_is_streaming(struct weft_stream *stream, struct weft_qp *qp, u64 now)
{
	/* A message from the peer makes it a conversation.  A stale count costs one hold. */
	u32 msn = data_race(qp->resp.msn);
	u64 gap = now - stream->returned;

	if (msn != qp->req.msn_seen || gap > WEFT_STREAM_END_NS || stream->length < 2) {
		qp->req.msn_seen = msn;
		stream->began = now;
		stream->length = 2;
		return false;
	}
	/* The application may only have been interrupted, to send what was held. */
	if (gap > stream->cost) {
		stream->length -= 2;
		return false;
	}
	if (stream->length == WEFT_STREAM_DOORBELLS)
		return true;

	stream->length++;
	return false;
}

/* Whether all that is posted is worth holding.  @behind allows requests that will complete. */
static bool weft_may_hold(struct weft_qp *qp, bool behind)
{
	struct weft_requester *req = &qp->req;
	const struct weft_wqe *wqe;
	u32 count = 0, bytes = 0;

	if (req->pos.index != req->started || !weft_qp_may(qp, WEFT_START_SEND))
		return false;

	while ((wqe = weft_sq_get(qp, req->started + count))) {
		bytes += wqe->length;
		if (++count == WEFT_MAX_HELD || bytes >= WEFT_MAX_HELD_BYTES ||
		    wqe->length > WEFT_SMALL_MESSAGE || wqe->flags & IB_SEND_SOLICITED ||
		    (!behind && (wqe->flags & IB_SEND_SIGNALED ||
				 weft_wqe_kind(wqe) != WEFT_WR_MESSAGE)))
			return false;
	}
	/* The application must have room to post more. */
	return count && qp->sq.head - qp->sq.tail < qp->sq.mask;
}

static void weft_hold(struct weft_qp *qp, u64 age)
{
	if (qp->req.recovery.pause)
		return;

	qp->req.waiting = true;
	weft_recovery_pause(qp, WEFT_PAUSE_HOLD,
			    min_t(u64, age / WEFT_AGE_PER_HOLD, WEFT_MAX_HOLD_NS));
}

/* Arrange for the requester to run later, if that is better. */
static bool weft_put_off(struct weft_qp *qp, u64 now)
{
	struct weft_stream *stream = this_cpu_ptr(&weft_streams);
	bool streaming = weft_is_streaming(stream, qp, now);
	bool behind = streaming && weft_cq_backlog(to_weft_cq(qp->ibqp.send_cq)) >= WEFT_CQ_BACKLOG;
	bool same_qp = stream->qpn == qp->ibqp.qp_num;
	bool held = qp->req.recovery.pause == WEFT_PAUSE_HOLD;

	stream->qpn = qp->ibqp.qp_num;
	stream->returned = now;
	if (streaming && same_qp && !atomic_read(&qp->deferred) && weft_may_hold(qp, behind)) {
		weft_hold(qp, now - stream->began);
		return true;
	}
	if (held)
		qp->req.recovery.pause = WEFT_NOT_PAUSED;

	/* The link can already share one QP's stream between CPUs. */
	if (held || !behind || num_online_cpus() == 1 || (same_qp && !atomic_read(&qp->deferred)))
		return false;

	weft_qp_defer(qp, WEFT_REQUESTER);
	return true;
}

/* A CPU that is sending keeps the lock for a whole budget, so it is left the new requests too. */
static bool weft_pass_on(struct weft_qp *qp)
{
	return READ_ONCE(qp->req.in_packets) && weft_qp_may(qp, WEFT_POST_SEND) &&
	       weft_qp_run_on(qp, READ_ONCE(qp->req.cpu));
}

/* The provider has queued its requests already, so a refusal has to take them out. */
static int weft_answer_doorbell(struct weft_qp *qp)
{
	u64 began = 0;
	int err = 0;

	weft_enter();
	if (!spin_trylock(&qp->req.lock)) {
		if (weft_pass_on(qp)) {
			weft_leave();
			return 0;
		}
		spin_lock(&qp->req.lock);
	}

	if (unlikely(!weft_qp_may(qp, WEFT_POST_SEND))) {
		weft_sq_discard(&qp->sq);
		weft_requester_reset(qp, 0);
		err = -EINVAL;
	} else {
		began = qp->req.in_packets ? ktime_get_ns() : 0;
		if (began && weft_put_off(qp, began))
			began = 0;
		else
			weft_requester_run(qp);
	}
	spin_unlock(&qp->req.lock);
	weft_leave();

	/* The cost includes the softirqs that have just run. */
	if (began) {
		u64 now = ktime_get_ns();

		this_cpu_write(weft_streams.returned, now);
		this_cpu_write(weft_streams.cost, min_t(u64, now - began, WEFT_MAX_HOLD_NS));
	}
	return err;
}

/* Process context.  Only packets keep many requests in flight, so only they need many copies. */
int weft_doorbell(struct weft_qp *qp)
{
	int err = weft_answer_doorbell(qp);

	if (READ_ONCE(qp->req.in_packets) && unlikely(weft_sq_can_grow(&qp->sq)))
		weft_sq_grow(qp);
	return err;
}
