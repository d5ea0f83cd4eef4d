/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of weft_rxe share. */
#ifndef RXE_H
#define RXE_H

#include <linux/netfilter.h>

#include "frame.h"

/**
 * struct rxe_device - a Soft-RoCE device
 * @weft: the core's part
 * @node: in the list of devices, which sections read
 * @sock: counts the device's frames while they wait in the netdev's queues
 * @speed: the netdev's, in Mb/s
 * @speed_work: reads it again
 * @active: the netdev is up and has a carrier
 * @roce_v1: the port has RoCE v1 GIDs as well
 *
 * The device is listed, and its namespace open, if and only if it has @sock.
 */
struct rxe_device {
	struct weft_device weft;
	struct list_head node;
	struct socket *sock;
	u32 speed;
	struct work_struct speed_work;
	bool active;
	bool roce_v1;
};

static inline struct rxe_device *to_rxe_device(struct weft_device *dev)
{
	return container_of(dev, struct rxe_device, weft);
}

/* An entry of a device's GID table.  It lasts until the section that found it ends. */
struct rxe_address {
	struct hlist_node node;
	union ib_gid gid;
	enum ib_gid_type type;
	u16 vlan_id;
	const struct net_device *netdev;
	struct rxe_device *rxe;
	struct rcu_head rcu;
};

/**
 * struct rxe_route - what is worked out once for a path, and replaced when it is stale
 * @frame: the headers, with no length or identifier
 * @dst: where IP packets go, or NULL if there is no route
 * @cookie: for checking @dst
 * @generation: of the address table when @peer was found
 * @peer: the device that the short cut leads to, or NULL
 * @netdev: the netdev of the source GID, which holds it for this generation
 * @virtual: @dst leads to a netdev that is known to pass batches on unchanged
 * @rcu: for freeing it
 */
struct rxe_route {
	struct rxe_frame frame;
	struct dst_entry *dst;
	u32 cookie;
	int generation;
	struct rxe_device *peer;
	struct net_device *netdev;
	bool virtual;
	struct rcu_head rcu;
};

enum rxe_batch {
	RXE_BATCH_OFF,
	RXE_BATCH_ON,
	RXE_BATCH_AUTO,
};

/* main.c */
extern enum rxe_batch rxe_batch;
extern bool rxe_roce_v1;

/* device.c */
int rxe_newlink(const char *name, struct net_device *netdev);
void rxe_remove_devices(void);
struct rxe_device *rxe_device_below(struct net_device *netdev);

/* port.c */
extern const struct ib_device_ops rxe_port_ops;
void rxe_speed_work(struct work_struct *work);
void rxe_netdev_event(struct weft_device *dev, unsigned long event);

/* address.c */
extern atomic_t rxe_generation;
int rxe_add_gid(const struct ib_gid_attr *attr, void **context);
int rxe_del_gid(const struct ib_gid_attr *attr, void **context);
const struct rxe_address *rxe_address_find(const union ib_gid *gid, enum ib_gid_type type,
					   const struct net_device *netdev, bool anywhere);
int rxe_join(struct weft_device *dev, const union ib_gid *mgid, u16 mlid);
void rxe_leave(struct weft_device *dev, const union ib_gid *mgid, u16 mlid);

/* net.c */
int rxe_net_init(void);
void rxe_net_exit(void);
int rxe_net_open(struct net *net);
void rxe_net_close(struct net *net);

/* route.c */
int rxe_init_path(struct weft_device *dev, struct weft_path *path);
void rxe_release_path(struct weft_device *dev, struct weft_path *path);
const struct rxe_route *rxe_route_get(struct weft_device *dev, struct weft_path *path);
struct weft_device *rxe_shortcut(struct weft_device *dev, struct weft_path *path,
				 struct weft_packet *pkt);

/* transmit.c */
int rxe_transmit_init(void);
void rxe_transmit_exit(void);
int rxe_append(struct weft_device *dev, struct weft_path *path, struct weft_packet *pkt);
int rxe_send(struct weft_device *dev);

/* receive.c */
int rxe_receive_init(void);
void rxe_receive_exit(void);
void rxe_receive_v2(struct sk_buff *skb);
void rxe_drop_v2(struct sk_buff *skb, enum weft_counter reason);
unsigned int rxe_receive_udp(void *priv, struct sk_buff *skb, const struct nf_hook_state *state);

/* lane.c */
int rxe_lanes_init(void);
void rxe_lanes_exit(void);
void rxe_lane_receive(struct sk_buff *skb, u32 qpn);

#endif
