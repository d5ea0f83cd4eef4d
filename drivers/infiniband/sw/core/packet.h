/* SPDX-License-Identifier: GPL-2.0 */
/* Packets on their way out of a QP, and on their way to one. */
#ifndef WEFT_PACKET_H
#define WEFT_PACKET_H

#include "core.h"

union weft_headers {
	struct ib_bth bth;
	u8 bytes[IB_MAX_HDR_LEN];
};

/**
 * struct weft_local - what the short cut has in place of response packets
 * @sink: where the data of a READ or the result of an atomic goes
 * @answered: the responder has set @syndrome; otherwise the packet was dropped
 * @syndrome: what its AETH would have held
 * @fault: one of the requester's own keys was bad
 */
struct weft_local {
	struct weft_cursor sink;
	bool answered;
	u8 syndrome;
	bool fault;
};

/**
 * struct weft_outlet - what an engine remembers of its link between trains
 * @mark: see &weft_packet.mark
 * @stalls: the times in a row that the link was full
 */
struct weft_outlet {
	struct weft_mark mark;
	u8 stalls;
};

/**
 * struct weft_train - the packets that an engine has given its link, but not sent
 * @dev: the device
 * @outlet: the engine's
 * @path: where they are going
 * @packets: their number
 * @cars: how many of them the link holds.  The rest were given up for lost.
 * @bytes: the size of those
 */
struct weft_train {
	struct weft_device *dev;
	struct weft_outlet *outlet;
	struct weft_path *path;
	unsigned int packets;
	unsigned int cars;
	unsigned int bytes;
};

/* Clear what a link would set, in a packet that weft_packet_init() will fill. */
static inline void weft_packet_clear(struct weft_packet *pkt)
{
	pkt->management = false;
	pkt->fecn = false;
	pkt->becn = false;
	pkt->source = (union ib_gid) {};
	pkt->group = NULL;
	pkt->frame = NULL;
	pkt->local = NULL;
}

/* What a packet costs of WEFT_BUDGET. */
static inline u32 weft_cost(u32 length)
{
	return max_t(u32, length, WEFT_MIN_COST);
}

/* packet.c */
int weft_train_add(struct weft_train *train, struct weft_path *path, struct weft_packet *pkt);
int weft_train_send(struct weft_train *train);
int weft_train_send_one(struct weft_train *train, struct weft_path *path, struct weft_packet *pkt);
u64 weft_train_backoff(struct weft_train *train);

/* receive.c */
void weft_deliver(struct weft_device *dev, struct weft_packet *pkt);
void weft_deliver_to(struct weft_qp *qp, struct weft_packet *pkt);

/* datagram.c */
void weft_datagram_receive(struct weft_qp *qp, struct weft_packet *pkt);

#endif
