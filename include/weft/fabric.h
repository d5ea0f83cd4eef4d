/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The contract between weft_fabric and a type of adapter.
 *
 * A type turns packets into frames and back.  The fabric does the rest: the
 * device and its port, the checks against the port's addresses, management,
 * and moving the frames.
 */
#ifndef WEFT_FABRIC_H
#define WEFT_FABRIC_H

#include <rdma/rdma_netlink.h>
#include <weft/link.h>

/* What a check returns in place of a WEFT_DROP_ reason. */
#define WEFT_ACCEPT		WEFT_NUM_COUNTERS

/* The part of a LID that the subnet manager assigns, and that switches look at. */
#define WEFT_LID_MASK		0xffffU

/* The cables carry these values. */
enum weft_format {
	WEFT_FORMAT_LRH,	/* InfiniBand and 9B */
	WEFT_FORMAT_16B,
	WEFT_NUM_FORMATS
};

/* No frame is shorter, so its first header may be read without a check. */
#define WEFT_MIN_FRAME		(sizeof(struct ib_lrh) + sizeof(struct ib_bth) + IB_ICRC_LEN + \
				 IB_VCRC_LEN)
#define WEFT_MAX_FRAME		(WEFT_MAX_MTU + 128)

/**
 * struct weft_frame - a packet with its framing, which has one owner at a time
 * @node: in a train or a queue
 * @size: the bytes in @data
 * @format: enum weft_format
 * @hops: the cables that it has crossed
 * @ingress: the port by which it entered the switch
 * @paged: it is part of a page from weft_take_room()
 * @data: from the first header to the last trailer
 */
struct weft_frame {
	struct list_head node;
	u16 size;
	u8 format;
	u8 hops;
	u8 ingress;
	bool paged;
	u8 data[] __aligned(8);
};

struct weft_frame *weft_frame_alloc(enum weft_format format, unsigned int size);
void weft_frame_free(struct weft_frame *frame);

/**
 * struct weft_route - what the headers before the BTH say
 * @dlid: the destination
 * @slid: the source
 * @sl: the service level
 * @vl: the virtual lane
 * @extended: the packet is 16B, so its LIDs have 24 bits
 * @global: it has a GRH
 * @grh: valid if @global, but for the length in a packet that is not yet framed
 */
struct weft_route {
	u32 dlid;
	u32 slid;
	u8 sl;
	u8 vl;
	bool extended;
	bool global;
	struct ib_grh grh;
};

/**
 * struct weft_arrival - a frame that has been taken apart
 * @route: its route headers
 * @bth: its transport headers, as InfiniBand lays them out
 * @size: the bytes from the BTH to the pad, both included
 * @fecn: it met congestion
 * @becn: it reports congestion
 */
struct weft_arrival {
	struct weft_route route;
	struct ib_bth *bth;
	unsigned int size;
	bool fecn;
	bool becn;
};

/**
 * struct weft_adapter_type - one type for `rdma link add`
 * @link: its name, and a function that calls weft_adapter_add()
 * @device_id: for NodeInfo
 * @max_mtu: the largest payload
 * @frame: Frame a packet.  Returns the frame, -ENOBUFS or the error of
 *	weft_packet_write().
 * @parse: Check a frame's own headers, lengths and CRCs, and fill in the
 *	arrival, whose flags start out false.  May change the frame.  Returns
 *	WEFT_ACCEPT or the reason to drop it.
 * @lid_page: if not 0, a port also answers to its LIDs with these upper bits
 * @lid_guid: with @lid_page: the interface ID of the GID that stands for a LID
 * @extend: with @lid_page: rewrite a route to unicast LIDs if its GIDs stand
 *	for LIDs.  Returns 0 or -EINVAL.
 * @ops: the fabric's own
 */
struct weft_adapter_type {
	struct rdma_link_ops link;
	u16 device_id;
	u32 max_mtu;
	struct weft_frame *(*frame)(const struct weft_route *route, struct weft_packet *pkt);
	enum weft_counter (*parse)(struct weft_frame *frame, struct weft_arrival *arrival);

	u32 lid_page;
	__be64 (*lid_guid)(u32 lid);
	int (*extend)(struct weft_route *route);

	struct weft_link_ops ops;
};

void weft_adapter_type_register(struct weft_adapter_type *type);
void weft_adapter_type_unregister(struct weft_adapter_type *type);
int weft_adapter_add(struct weft_adapter_type *type, const char *name, struct net_device *netdev);

#if IS_ENABLED(CONFIG_KUNIT)
extern struct weft_adapter_type weft_qib_type, weft_hfi1_type;
#endif

/* The framing that starts with an LRH, which every type and the switch speak. */
struct weft_frame *weft_lrh_frame(const struct weft_route *route, struct weft_packet *pkt);
enum weft_counter weft_lrh_parse(struct weft_frame *frame, struct weft_arrival *arrival,
				 u16 words_mask);

/* For any framing. */
void weft_grh_write(struct ib_grh *grh, const struct weft_route *route, unsigned int length);
u32 weft_icrc(u32 crc, const struct ib_grh *grh, const struct ib_bth *bth, unsigned int size);

#endif
