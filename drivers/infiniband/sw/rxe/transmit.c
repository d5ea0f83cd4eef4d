// SPDX-License-Identifier: GPL-2.0
/*
 * Framing and sending.  A train is one skb: a single packet, or a UDP GSO batch.
 * Each packet is copied whole into a page and checksummed there, while it is in
 * the cache and out of the application's reach.
 */
#include <linux/etherdevice.h>
#include <linux/unaligned.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/udp.h>
#include <rdma/ib_addr.h>

#include "order.h"
#include "rxe.h"

/* The bytes that one device may have waiting in queues below it. */
#define RXE_QUEUE_LIMIT	SZ_2M
/* A batch with all its headers stays below the size that any netdev takes whole. */
#define RXE_BATCH_LIMIT	(GSO_LEGACY_MAX_SIZE - 128)
/* A packet that is spread over small pages needs this many fragments. */
#define RXE_PACKET_FRAGS	3
/* The vector CRC falls back on tables for bytes outside blocks of this size. */
#define RXE_CRC_ALIGN	16

/**
 * struct rxe_train - a CPU's train
 * @skb: its packets, all but the first in fragments; NULL if it is empty or has no route
 * @path: their path
 * @route: their route
 * @mark: where to record the end of the train, if later ones must not overtake it
 * @frame: the headers of the next packet
 * @open: something has been appended
 * @cars: the packets in @skb
 * @size: the size of the first.  The last may be shorter.
 * @max_cars: how many it may have
 * @id: the IPv4 identifier of the first
 * @spare: holds a packet if no page is large enough to
 */
struct rxe_train {
	struct sk_buff *skb;
	const struct weft_path *path;
	const struct rxe_route *route;
	struct weft_mark *mark;
	struct rxe_frame frame;
	bool open;
	unsigned int cars;
	unsigned int size;
	unsigned int max_cars;
	u16 id;
	u8 spare[RXE_MAX_PACKET];
};

static struct rxe_train __percpu *rxe_trains;

/* The next offset at which the bytes after a BTH suit the CRC. */
static unsigned int rxe_align_payload(unsigned int offset)
{
	return ALIGN(offset + sizeof(struct ib_bth), RXE_CRC_ALIGN) - sizeof(struct ib_bth);
}

/* Here and below, @size includes the ICRC. */
static int rxe_write_car(struct rxe_train *train, struct weft_packet *pkt, void *buf,
			 unsigned int size)
{
	int err = weft_packet_write(pkt, buf);

	if (likely(!err))
		put_unaligned(rxe_frame_icrc(&train->frame, buf, size - IB_ICRC_LEN),
			      (__le32 *)(buf + size - IB_ICRC_LEN));
	return err;
}

static int rxe_add_fragment(struct rxe_train *train, struct weft_packet *pkt, unsigned int size)
{
	struct page_frag *page = weft_find_room(size + RXE_CRC_ALIGN);
	int err;

	if (!page)
		return -ENOBUFS;
	if (unlikely(page->offset + size + RXE_CRC_ALIGN > page->size))
		return rxe_write_car(train, pkt, train->spare, size) ?:
		       weft_skb_append(train->skb, train->spare, size);

	/* Full packets then follow each other with their payloads aligned. */
	if (!skb_is_nonlinear(train->skb) || !page->offset)
		page->offset = rxe_align_payload(page->offset);

	err = rxe_write_car(train, pkt, page_address(page->page) + page->offset, size);
	if (likely(!err))
		weft_skb_attach(train->skb, page, size);
	return err;
}

static __flatten int rxe_add_car(struct rxe_train *train, struct weft_packet *pkt,
				 unsigned int size)
{
	int err;

	if (!train->cars && likely(skb_tailroom(train->skb) >= size))
		err = rxe_write_car(train, pkt, __skb_put(train->skb, size), size);
	else
		err = rxe_add_fragment(train, pkt, size);
	if (err)
		return err;

	rxe_frame_add_to_id(&train->frame, 1);
	train->cars++;
	if (size < train->size)
		train->max_cars = train->cars;
	return 0;
}

/* The skb has room for the first packet, unless no page does. */
static struct sk_buff *rxe_alloc_skb(const struct rxe_route *route, unsigned int size)
{
	const struct net_device *netdev = route->dst ? route->dst->dev : route->netdev;
	unsigned int headroom = rxe_align_payload(LL_RESERVED_SPACE(netdev) + route->frame.hdr_len);
	unsigned int room = SKB_HEAD_ALIGN(headroom + size);
	void *head = weft_take_room(room);
	struct sk_buff *skb;

	if (likely(head))
		skb = napi_build_skb(head, room);
	else
		skb = alloc_skb(headroom, GFP_ATOMIC | __GFP_NOWARN);

	if (likely(skb))
		skb_reserve(skb, headroom);
	else if (head)
		skb_free_frag(head);
	return skb;
}

static unsigned int rxe_max_cars(const struct rxe_route *route, unsigned int size)
{
	enum rxe_batch batch = READ_ONCE(rxe_batch);

	if (!route->dst || batch == RXE_BATCH_OFF)
		return 1;
	/* Without scatter and gather, the stack would copy every packet of a batch. */
	if (batch == RXE_BATCH_AUTO && !(route->virtual && route->dst->dev->features & NETIF_F_SG))
		return 1;
	return min_t(unsigned int, RXE_BATCH_LIMIT / size, UDP_MAX_SEGMENTS);
}

static int rxe_start_train(struct rxe_train *train, struct weft_device *dev, struct weft_path *path,
			   struct weft_packet *pkt, unsigned int size)
{
	const struct rxe_route *route = rxe_route_get(dev, path);
	int err;

	train->cars = 0;
	if (IS_ERR(route)) {
		/* The packet is lost, but a bad key is still the sender's own fault. */
		err = PTR_ERR(route) == -ENOBUFS ? -ENOBUFS : weft_packet_write(pkt, train->spare);
		train->max_cars = 0;
		return err;
	}

	if (sk_wmem_alloc_get(to_rxe_device(dev)->sock->sk) > RXE_QUEUE_LIMIT ||
	    rxe_would_overtake(pkt->mark))
		return -ENOBUFS;
	/* No harm comes of overtaking a plain ACK. */
	train->mark = pkt->info->operation == IB_OP_ACK ? NULL : pkt->mark;

	train->skb = rxe_alloc_skb(route, size);
	if (!train->skb)
		return -ENOBUFS;

	train->path = path;
	train->route = route;
	train->frame = route->frame;
	rxe_frame_add_to_id(&train->frame, train->id);
	train->size = size;
	train->max_cars = rxe_max_cars(route, size);

	err = rxe_add_car(train, pkt, size);
	if (err) {
		kfree_skb(train->skb);
		train->skb = NULL;
	}
	return err;
}

int rxe_append(struct weft_device *dev, struct weft_path *path, struct weft_packet *pkt)
{
	unsigned int size = weft_packet_size(pkt) + IB_ICRC_LEN;
	struct rxe_train *train = this_cpu_ptr(rxe_trains);
	int err;

	if (!train->open) {
		err = rxe_start_train(train, dev, path, pkt, size);
		train->open = !err;
		return err;
	}

	if (train->cars == train->max_cars || size > train->size ||
	    skb_shinfo(train->skb)->nr_frags + RXE_PACKET_FRAGS > MAX_SKB_FRAGS)
		return -ENOSPC;
	return rxe_add_car(train, pkt, size);
}

/* Segmentation always gives packets a UDP checksum.  Single ones have none, as is usual. */
static void rxe_make_batch(struct rxe_train *train, struct sk_buff *skb)
{
	unsigned int length = skb->len - skb_transport_offset(skb);
	const union rxe_headers *hdr = &train->frame.hdr;

	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	skb_shinfo(skb)->gso_size = train->size;
	skb_shinfo(skb)->gso_segs = train->cars;
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);

	if (train->frame.type == RDMA_NETWORK_IPV4)
		udp_hdr(skb)->check = ~udp_v4_check(length, hdr->v4.ip.saddr, hdr->v4.ip.daddr, 0);
	else
		udp_hdr(skb)->check = ~udp_v6_check(length, &hdr->v6.ip.saddr,
						    &hdr->v6.ip.daddr, 0);
}

static int rxe_send_v2(struct rxe_train *train, struct sk_buff *skb)
{
	struct net *net = sock_net(skb->sk);

	skb_set_transport_header(skb, train->frame.hdr_len - sizeof(struct udphdr));
	skb_dst_set_noref(skb, train->route->dst);
	if (train->cars > 1)
		rxe_make_batch(train, skb);

	if (train->frame.type == RDMA_NETWORK_IPV4)
		return ip_local_out(net, skb->sk, skb);
	return ip6_local_out(net, skb->sk, skb);
}

static void rxe_loop_back(struct sk_buff *skb)
{
	if (!skb)
		return;

	skb_reset_mac_header(skb);
	skb->pkt_type = PACKET_LOOPBACK;
	netif_rx(skb);
}

static int rxe_send_v1(struct rxe_train *train, struct sk_buff *skb)
{
	const struct rdma_ah_attr *attr = &train->path->attr;
	const struct rxe_route *route = train->route;
	const u8 *dmac = attr->roce.dmac;
	u8 group[ETH_ALEN];

	skb->protocol = htons(ETH_P_IBOE);
	skb->dev = route->peer ? dev_net(route->netdev)->loopback_dev : route->netdev;
	if (route->peer) {
		rxe_loop_back(skb);
		return NET_XMIT_SUCCESS;
	}

	if (ipv6_addr_is_multicast((const struct in6_addr *)&attr->grh.dgid)) {
		ipv6_eth_mc_map((const struct in6_addr *)&attr->grh.dgid, (char *)group);
		dmac = group;
		rxe_loop_back(pskb_copy(skb, GFP_ATOMIC));
	}
	if (dev_hard_header(skb, skb->dev, ETH_P_IBOE, dmac, NULL, skb->len) < 0) {
		kfree_skb(skb);
		return -EINVAL;
	}
	return dev_queue_xmit(skb);
}

/* Once the stack has cut up a batch, part of it may have left, and only RC tells duplicates. */
static bool rxe_may_send_again(const struct rxe_train *train)
{
	return train->cars == 1 || train->path->reliable ||
	       train->route->dst->dev->features & NETIF_F_GSO_UDP_L4;
}

int rxe_send(struct weft_device *dev)
{
	struct rxe_train *train = this_cpu_ptr(rxe_trains);
	struct rxe_frame *frame = &train->frame;
	struct sk_buff *skb = train->skb;
	int result;

	train->open = false;
	train->skb = NULL;
	if (likely(skb)) {
		train->id += train->cars;
		rxe_frame_add_to_id(frame, -train->cars);
		rxe_frame_set_size(frame, skb->len);
		memcpy(skb_push(skb, frame->hdr_len), &frame->hdr, frame->hdr_len);
		skb_reset_network_header(skb);
		skb_set_owner_w(skb, to_rxe_device(dev)->sock->sk);
		rxe_pin_to_queue(skb, train->path);

		result = train->route->dst ? rxe_send_v2(train, skb) : rxe_send_v1(train, skb);
		rxe_set_mark(train->mark);
		if (likely(!net_xmit_eval(result)))
			return 0;
		if ((result == NET_XMIT_DROP || result == -ENOBUFS) && rxe_may_send_again(train))
			return -ENOBUFS;
	}
	weft_count(dev, WEFT_CNT_SEND_ERROR);
	return 0;
}

int rxe_transmit_init(void)
{
	rxe_trains = alloc_percpu(struct rxe_train);
	return rxe_trains ? 0 : -ENOMEM;
}

void rxe_transmit_exit(void)
{
	free_percpu(rxe_trains);
}
