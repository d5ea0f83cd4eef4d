// SPDX-License-Identifier: GPL-2.0
/* Checking an arriving packet, and taking it to the engine that it is for. */
#include "mcast.h"
#include "qp.h"
#include "trace.h"

static bool weft_reject(struct weft_device *dev, enum weft_counter reason)
{
	weft_drop(dev, reason);
	return false;
}

/* The checks that all transports share.  The caller holds the lock of either engine. */
static __always_inline bool weft_admit(struct weft_qp *qp, const struct weft_packet *pkt,
				       enum weft_permission permission)
{
	struct weft_device *dev = qp->dev;

	if (!weft_qp_may(qp, permission))
		return weft_reject(dev, WEFT_DROP_QP_STATE);
	if (!weft_qp_is_datagram(qp) && !weft_gid_equal(&pkt->source, &qp->path.peer))
		return weft_reject(dev, WEFT_DROP_WRONG_SOURCE);

	/* QP0 has no partition, and QP1 is in all of the port's. */
	if (qp->ibqp.qp_type > IB_QPT_GSI &&
	    !ib_pkey_match(ib_bth_pkey(pkt->bth), READ_ONCE(dev->pkeys[qp->attr.pkey_index])))
		return weft_reject(dev, WEFT_DROP_BAD_PKEY);
	return true;
}

static unsigned int weft_to_requester(struct weft_qp *qp, struct weft_packet *pkt)
{
	guard(spinlock)(&qp->req.lock);

	if (!weft_admit(qp, pkt, WEFT_SEND))
		return 0;

	weft_complete(qp, pkt);
	return qp->req.waiting ? WEFT_REQUESTER : 0;
}

static __always_inline unsigned int weft_to_responder(struct weft_qp *qp, struct weft_packet *pkt)
{
	guard(spinlock)(&qp->resp.lock);

	if (!weft_admit(qp, pkt, WEFT_RECEIVE))
		return 0;

	if (weft_qp_is_datagram(qp))
		weft_datagram_receive(qp, pkt);
	else
		weft_respond(qp, pkt);
	return weft_outbox_is_due(&qp->resp.out) ? WEFT_RESPONDER : 0;
}

/* Either engine's packets may be the ones that met congestion, so both slow down. */
static noinline unsigned int weft_congestion(struct weft_qp *qp, const struct weft_packet *pkt)
{
	bool cnp = pkt->info->operation == IB_OP_CNP;

	guard(spinlock)(&qp->req.lock);
	guard(spinlock)(&qp->resp.lock);

	if (!weft_admit(qp, pkt, WEFT_RECEIVE))
		return 0;

	if (cnp || pkt->becn) {
		weft_count(qp->dev, WEFT_CNT_RCVD_CNP);
		weft_window_shrink(qp);
		weft_outbox_slow_down(qp);
	}
	if (!cnp && pkt->fecn)
		weft_outbox_notify(qp);
	return weft_outbox_is_due(&qp->resp.out) ? WEFT_RESPONDER : 0;
}

void weft_deliver_to(struct weft_qp *qp, struct weft_packet *pkt)
{
	bool cnp = pkt->info->operation == IB_OP_CNP;
	bool smi = qp->ibqp.qp_type == IB_QPT_SMI;
	unsigned int engines = 0;

	if (unlikely(qp->transport != (cnp ? IB_OPCODE_RC : ib_bth_transport(pkt->bth)) ||
		     pkt->management != smi)) {
		weft_drop(qp->dev, WEFT_DROP_WRONG_TRANSPORT);
		return;
	}

	/* On the short cut the sender's lock is held, and its answer is not a packet. */
	if (pkt->local) {
		weft_to_responder(qp, pkt);
		return;
	}

	if (unlikely(cnp || pkt->fecn || pkt->becn) && weft_qp_is_reliable(qp))
		engines = weft_congestion(qp, pkt);
	if (pkt->info->flags & IB_IS_RESPONSE)
		engines |= weft_to_requester(qp, pkt);
	else if (!cnp)
		engines |= weft_to_responder(qp, pkt);

	if (engines)
		weft_run_later(qp, engines);
}

__flatten void weft_deliver(struct weft_device *dev, struct weft_packet *pkt)
{
	u32 qpn = ib_bth_qpn(pkt->bth);
	struct weft_qp *qp;

	trace_weft_rx(dev, pkt);

	if (unlikely(pkt->group)) {
		if (qpn == IB_MULTICAST_QPN)
			weft_group_deliver(dev, pkt);
		else
			weft_drop(dev, WEFT_DROP_BAD_ADDRESS);
		return;
	}

	qp = weft_table_find(&dev->qps, qpn, struct weft_qp);
	if (likely(qp))
		weft_deliver_to(qp, pkt);
	else
		weft_drop(dev, WEFT_DROP_NO_QP);
}

static bool weft_parse(struct weft_device *dev, struct weft_packet *pkt, unsigned int size)
{
	const struct ib_bth *bth = pkt->bth;
	unsigned int overhead;

	if (size < sizeof(*bth))
		return weft_reject(dev, WEFT_DROP_TRUNCATED);
	if (ib_bth_version(bth))
		return weft_reject(dev, WEFT_DROP_BAD_VERSION);

	pkt->info = ib_bth_info(bth);
	if (pkt->info->operation == IB_OP_NONE)
		return weft_reject(dev, WEFT_DROP_BAD_OPCODE);

	overhead = pkt->info->hdr_len + ib_bth_pad(bth);
	if (size < overhead)
		return weft_reject(dev, WEFT_DROP_TRUNCATED);

	pkt->length = size - overhead;
	if (size % 4 || pkt->length > (pkt->info->flags & IB_HAS_PAYLOAD ? dev->max_mtu : 0))
		return weft_reject(dev, WEFT_DROP_BAD_LENGTH);
	return true;
}

/**
 * weft_receive() - take a packet from a link
 * @dev: the device that it is for
 * @pkt: zeroed, but for the fields that the link sets
 * @data: the packet from its BTH to its pad
 * @size: the bytes there, of any number
 *
 * Context: in a section.  Responses may wait until the section ends.
 */
void weft_receive(struct weft_device *dev, struct weft_packet *pkt, const void *data,
		  unsigned int size)
{
	union weft_headers hdr;

	/* A local sender may have spliced in pages that it can still write to. */
	if (size >= sizeof(hdr))
		hdr = *(const union weft_headers *)data;
	else
		memcpy(&hdr, data, size);
	pkt->bth = &hdr.bth;

	weft_count(dev, WEFT_CNT_RCVD_PKTS);
	this_cpu_add(dev->counters[WEFT_CNT_RCVD_BYTES], size);
	if (weft_parse(dev, pkt, size)) {
		pkt->payload = weft_memory(data + pkt->info->hdr_len);
		pkt->packets = 1;
		weft_deliver(dev, pkt);
	}
	pkt->bth = NULL;
}
EXPORT_SYMBOL_GPL(weft_receive);
