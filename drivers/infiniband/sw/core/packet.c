// SPDX-License-Identifier: GPL-2.0
/* Handing packets to a link. */
#include <linux/unaligned.h>

#include "qp.h"
#include "trace.h"

#define WEFT_FIRST_BACKOFF_NS	(50 * NSEC_PER_USEC)
#define WEFT_MAX_BACKOFF_SHIFT	6
/* About 200 ms.  A link that stays full for longer is taken to be losing packets. */
#define WEFT_MAX_STALLS		64

/**
 * weft_packet_write() - lay out a packet from its BTH to its pad
 * @pkt: the packet that the link was given
 * @buf: room for weft_packet_size() bytes
 *
 * Return: 0, or -EFAULT if the payload's key is not good.
 */
int weft_packet_write(struct weft_packet *pkt, void *buf)
{
	void *payload = buf + pkt->info->hdr_len;

	*(struct ib_bth *)buf = *pkt->bth;
	if (pkt->info->hdr_len > sizeof(*pkt->bth))
		memcpy(ib_bth_skip(buf, 0), pkt->bth + 1, pkt->info->hdr_len - sizeof(*pkt->bth));
	if (!pkt->length)
		return 0;

	/* The last word holds the pad, if there is one. */
	put_unaligned(0, (u32 *)(payload + ((pkt->length - 1) & ~3)));
	return weft_copy(weft_memory(payload), pkt->payload, pkt->length) ? -EFAULT : 0;
}
EXPORT_SYMBOL_GPL(weft_packet_write);

static int weft_train_refused(struct weft_train *train, unsigned int packets)
{
	if (train->outlet->stalls < WEFT_MAX_STALLS)
		return -ENOBUFS;

	this_cpu_add(train->dev->counters[WEFT_CNT_SEND_ERROR], packets);
	return 0;
}

/* Returns as &weft_link_ops.append does. */
int weft_train_add(struct weft_train *train, struct weft_path *path, struct weft_packet *pkt)
{
	int err;

	if (train->packets && train->path != path)
		return -ENOSPC;

	pkt->mark = &train->outlet->mark;
	err = train->dev->ops->append(train->dev, path, pkt);
	if (likely(!err)) {
		trace_weft_tx(train->dev, pkt);
		train->cars++;
		train->bytes += weft_packet_size(pkt);
	} else if (err != -ENOBUFS || train->cars || weft_train_refused(train, 1)) {
		return err;
	}

	train->path = path;
	train->packets++;
	return 0;
}

/* Empties the train.  Returns 0, or -ENOBUFS if its packets must be sent again. */
int weft_train_send(struct weft_train *train)
{
	unsigned int cars = train->cars, bytes = train->bytes;

	train->packets = 0;
	train->cars = 0;
	train->bytes = 0;
	if (!cars)
		return 0;
	if (unlikely(train->dev->ops->send(train->dev)))
		return weft_train_refused(train, cars);

	this_cpu_add(train->dev->counters[WEFT_CNT_SENT_PKTS], cars);
	this_cpu_add(train->dev->counters[WEFT_CNT_SENT_BYTES], bytes);
	train->outlet->stalls = 0;
	return 0;
}

int weft_train_send_one(struct weft_train *train, struct weft_path *path, struct weft_packet *pkt)
{
	return weft_train_add(train, path, pkt) ?: weft_train_send(train);
}

/* The link is full.  Returns how long to leave it, in ns. */
u64 weft_train_backoff(struct weft_train *train)
{
	weft_count(train->dev, WEFT_CNT_SEND_BACKOFFS);
	return WEFT_FIRST_BACKOFF_NS << min(train->outlet->stalls++, WEFT_MAX_BACKOFF_SHIFT);
}
