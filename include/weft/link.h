/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The contract between weft_core and a link.
 *
 * A link frames packets and moves them.  It checks its own framing on the way
 * in and never touches a QP.  The core runs the transport, from the BTH to the
 * pad, and never learns which link it is on.
 */
#ifndef WEFT_LINK_H
#define WEFT_LINK_H

#include <linux/netdevice.h>
#include <linux/rhashtable-types.h>
#include <linux/sizes.h>
#include <rdma/ib_verbs.h>
#include <weft/counters.h>
#include <weft/ib_hdrs.h>

#define WEFT_PORT		1	/* every device has this one port */
#define WEFT_MAX_PKEYS		32
#define WEFT_MAX_MTU		8192
#define WEFT_MAX_MESSAGE	SZ_2G

struct weft_device;
struct weft_local;

/* A place in a CPU's queue of frames. */
struct weft_mark {
	unsigned int cpu;
	unsigned int position;
};

/**
 * struct weft_path - the way to a peer, held by a connected QP or by an AH
 * @attr: what the consumer asked for; holds a reference on its source GID
 * @flow: a 20-bit label that differs between connections, for spreading load
 * @reliable: the path of an RC QP, which slows down when it is marked
 * @peer: set by the link: &weft_packet.source in the packets that come back
 * @cache: the link's own, for whatever it works out once for a path
 *
 * Only @cache changes while a path is in use.  Several CPUs may use a path at
 * once.
 */
struct weft_path {
	struct rdma_ah_attr attr;
	u32 flow;
	bool reliable;
	union ib_gid peer;
	void __rcu *cache;
};

/* A position in plain memory or in a scatter list.  Only the core looks inside. */
struct weft_cursor {
	const struct ib_pd *pd;		/* whose keys these are; NULL for plain memory */
	union {
		void *data;
		const struct ib_sge *sge;
	};
	u32 offset;
	u32 access;
	u32 qpn;
};

/**
 * struct weft_packet - a packet on its way into or out of the core
 * @bth: the transport headers
 * @info: their row in the opcode table
 * @payload: where the payload is
 * @length: payload bytes, without the pad
 * @packets: the packets that this stands for; more than 1 only on the short cut
 * @management: it comes from QP0, or arrived on the lane that is kept for QP0
 * @fecn: it met congestion on its way here
 * @becn: the peer reports congestion on the way there
 * @source: who sent it, in any form that the link also gives &weft_path.peer
 * @group: the multicast group that it was sent to, or NULL
 * @frame: the link's own, for describe()
 * @mark: for append(): where the link may note how far this packet's engine has
 *	sent, until its train has left.  An engine's packets must stay in order.
 * @local: the core's own; NULL unless the packet takes the short cut
 *
 * For an arriving packet, the link zeroes this and sets @management to @frame.  The
 * core leaves those alone, so one structure can serve a batch.
 */
struct weft_packet {
	const struct ib_bth *bth;
	const struct ib_opcode_info *info;
	struct weft_cursor payload;
	u32 length;
	u32 packets;

	bool management;
	bool fecn;
	bool becn;
	union ib_gid source;
	const union ib_gid *group;
	const void *frame;

	struct weft_mark *mark;
	struct weft_local *local;
};

static inline bool weft_gid_equal(const union ib_gid *a, const union ib_gid *b)
{
	return a->global.interface_id == b->global.interface_id &&
	       a->global.subnet_prefix == b->global.subnet_prefix;
}

/* The bytes from the BTH to the pad, both included. */
static inline unsigned int weft_packet_size(const struct weft_packet *pkt)
{
	return pkt->info->hdr_len + pkt->length + ib_pad_len(pkt->length);
}

/**
 * struct weft_link_ops - what a link does for the core
 *
 * The packet operations run inside a section (see weft_enter()), under QP
 * locks.  They must not call weft_receive(): a link that delivers in memory
 * queues its frames, and takes them off again in a softirq.
 *
 * Packets leave in trains.  The core appends packets for one path and then
 * sends them.  A CPU has at most one train open, so the link keeps it per CPU.
 *
 * @init_path: Check &weft_path.attr and set &weft_path.peer.  May not sleep.
 * @release_path: Free &weft_path.cache, now unused.  May not sleep.  Optional.
 * @shortcut: If the path ends at a device on this host that the packet may
 *	reach without being framed, return that device and set the fields that
 *	the link sets on an arriving packet.  Otherwise return NULL and leave the
 *	packet alone.  Not called for QP0.
 * @tally: The short cut has carried this many packets and payload bytes from one
 *	device to another, for @pkt or in reply to it.  Optional.
 * @append: Add the packet to this CPU's train, with weft_packet_write().
 *	Returns 0, -ENOSPC if a train that is not empty must be sent first,
 *	-ENOBUFS to be called again later, or weft_packet_write()'s error.  A
 *	packet with nowhere to go counts as sent and lost.  After an error the
 *	train holds what it held before.
 * @send: Send this CPU's train, which is not empty.  Returns 0, or -ENOBUFS if
 *	none of it left and it is worth sending again later.  A multicast must
 *	also reach the device that sends it.
 * @describe: For a datagram, fill in the completion's addresses and flags, and
 *	the zeroed GRH, which reaches the consumer if the flags have IB_WC_GRH.
 * @join: A QP attaches to a multicast group.  May sleep.  Optional.
 * @leave: Undo one @join.  May sleep.  Optional.
 * @netdev_event: An event for the device's netdev, under RTNL.  Optional, but a
 *	link without it must not use the netdev after registration.
 * @release: The last call for a device, which has no verbs objects left.  Make
 *	it unreachable; the core then waits for running sections and frees it.
 *	May sleep.  Optional.
 */
struct weft_link_ops {
	int (*init_path)(struct weft_device *dev, struct weft_path *path);
	void (*release_path)(struct weft_device *dev, struct weft_path *path);

	struct weft_device *(*shortcut)(struct weft_device *dev, struct weft_path *path,
					struct weft_packet *pkt);
	void (*tally)(struct weft_device *from, struct weft_device *to,
		      const struct weft_packet *pkt, u32 packets, u32 bytes);
	int (*append)(struct weft_device *dev, struct weft_path *path, struct weft_packet *pkt);
	int (*send)(struct weft_device *dev);
	void (*describe)(struct weft_device *dev, const struct weft_packet *pkt,
			 struct ib_wc *wc, union rdma_network_hdr *grh);

	int (*join)(struct weft_device *dev, const union ib_gid *mgid, u16 mlid);
	void (*leave)(struct weft_device *dev, const union ib_gid *mgid, u16 mlid);
	void (*netdev_event)(struct weft_device *dev, unsigned long event);
	void (*release)(struct weft_device *dev);
};

/* Objects that packets and work requests name by number. */
struct weft_table {
	struct rhashtable hash;
	atomic_t count;
};

/**
 * struct weft_device - a Weft device, at the start of the link's own structure
 * @ibdev: the link sets its GUID, description and parent, and adds the port
 *	operations with ib_set_device_ops()
 * @ops: the link
 * @netdev: the netdev that the device was made on, or NULL; a reference is held
 * @net: its namespace.  A netdev that leaves it takes the device away.
 * @mtu: set by the link at any time: the largest datagram, in bytes
 * @max_mtu: set by the link: the largest path MTU, in bytes; 4096 to begin with
 * @cnp_opcode: set by the link: how it notifies congestion; IB_OPCODE_CNP to
 *	begin with
 * @num_pkeys: set by the link: the length of @pkeys; 1 to begin with
 * @pkeys: set by the link at any time; the default key to begin with
 * @counters: see weft_count()
 * @qps: QPs by number
 * @keys: regions and windows by the top 24 bits of their keys
 * @ahs: user address handles by number
 * @groups: multicast groups by GID
 * @groups_lock: serialises changes to @groups
 * @senders: QPs that wait for the network, which share the device's window
 * @node: in the list of all devices
 * @tracker: for @netdev
 * @doomed: its netdev or its link is going, so it awaits @removal
 * @removal: unregisters it
 *
 * A device dies by `rdma link delete`, with its netdev, or by
 * weft_remove_devices().  All three end in &weft_link_ops.release.
 */
struct weft_device {
	struct ib_device ibdev;
	const struct weft_link_ops *ops;
	struct net_device *netdev;
	struct net *net;
	u32 mtu;
	u32 max_mtu;
	u8 cnp_opcode;
	u16 num_pkeys;
	u16 pkeys[WEFT_MAX_PKEYS];
	u64 __percpu *counters;

	struct weft_table qps;
	struct weft_table keys;
	struct weft_table ahs;
	struct rhashtable groups;
	struct mutex groups_lock;	/* see above */
	atomic_t senders;
	struct list_head node;
	netdevice_tracker tracker;
	bool doomed;
	struct work_struct removal;
};

static inline struct weft_device *to_weft_device(struct ib_device *ibdev)
{
	return container_of(ibdev, struct weft_device, ibdev);
}

struct weft_device *weft_device_alloc(size_t size, const struct weft_link_ops *ops,
				      struct net_device *netdev);
void weft_device_free(struct weft_device *dev);
int weft_device_register(struct weft_device *dev, const char *name);
void weft_remove_devices(const struct weft_link_ops *ops);
void weft_flush_removals(void);
void weft_port_event(struct weft_device *dev, enum ib_event_type type);

bool weft_may_enter(void);
void weft_enter(void);
void weft_leave(void);
void weft_quiesce(void);

void weft_receive(struct weft_device *dev, struct weft_packet *pkt, const void *data,
		  unsigned int size);
int weft_packet_write(struct weft_packet *pkt, void *buf);
u32 weft_crc32(u32 crc, const void *data, size_t size);

struct page_frag *weft_find_room(unsigned int size);
void *weft_take_room(unsigned int size);
void weft_skb_attach(struct sk_buff *skb, struct page_frag *page, unsigned int size);
int weft_skb_append(struct sk_buff *skb, const void *data, unsigned int size);

static inline void weft_count(struct weft_device *dev, enum weft_counter counter)
{
	this_cpu_inc(dev->counters[counter]);
}

void weft_drop(struct weft_device *dev, enum weft_counter reason);
u64 weft_counter_read(struct weft_device *dev, enum weft_counter counter);

#endif
