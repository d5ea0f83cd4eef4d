// SPDX-License-Identifier: GPL-2.0
/* Adding and removing Soft-RoCE devices. */
#include <linux/etherdevice.h>
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <net/addrconf.h>

#include "rxe.h"

static LIST_HEAD(rxe_devices);
static DEFINE_MUTEX(rxe_devices_lock);

/* The device on @netdev, or on a netdev that it is stacked on.  For use in a section. */
struct rxe_device *rxe_device_below(struct net_device *netdev)
{
	struct rxe_device *rxe;

	list_for_each_entry_rcu(rxe, &rxe_devices, node) {
		if (rxe->weft.netdev == netdev ||
		    netdev_has_upper_dev_all_rcu(rxe->weft.netdev, netdev))
			return rxe;
	}
	return NULL;
}

static int rxe_device_open(struct rxe_device *rxe)
{
	struct net_device *netdev = rxe->weft.netdev;
	struct net *net = rxe->weft.net;
	struct rxe_device *other;
	int err;

	guard(mutex)(&rxe_devices_lock);

	list_for_each_entry(other, &rxe_devices, node) {
		if (other->weft.netdev == netdev) {
			netdev_err(netdev, "already has an rxe device\n");
			return -EEXIST;
		}
	}

	err = rxe_net_open(net);
	if (err)
		return err;

	err = sock_create_kern(net, AF_INET, SOCK_DGRAM, IPPROTO_UDP, &rxe->sock);
	if (err) {
		rxe_net_close(net);
		return err;
	}

	list_add_rcu(&rxe->node, &rxe_devices);
	return 0;
}

static void rxe_release(struct weft_device *dev)
{
	struct rxe_device *rxe = to_rxe_device(dev);

	cancel_work_sync(&rxe->speed_work);
	if (!rxe->sock)
		return;

	guard(mutex)(&rxe_devices_lock);

	list_del_rcu(&rxe->node);
	sock_release(rxe->sock);
	rxe_net_close(dev->net);
}

static const struct weft_link_ops rxe_link_ops = {
	.init_path = rxe_init_path,
	.release_path = rxe_release_path,
	.shortcut = rxe_shortcut,
	.append = rxe_append,
	.send = rxe_send,
	.describe = rxe_describe,
	.join = rxe_join,
	.leave = rxe_leave,
	.netdev_event = rxe_netdev_event,
	.release = rxe_release,
};

static void rxe_device_init(struct rxe_device *rxe)
{
	const struct net_device *netdev = rxe->weft.netdev;
	struct ib_device *ibdev = &rxe->weft.ibdev;
	u8 mac[ETH_ALEN];

	if (netdev->type == ARPHRD_ETHER)
		ether_addr_copy(mac, netdev->dev_addr);
	else
		eth_random_addr(mac);
	addrconf_addr_eui48((u8 *)&ibdev->node_guid, (char *)mac);
	strscpy(ibdev->node_desc, "rxe");
	ib_set_device_ops(ibdev, &rxe_port_ops);

	INIT_WORK(&rxe->speed_work, rxe_speed_work);
	rxe->weft.cnp_opcode = IB_OPCODE_ROCE_CNP;
	rxe->roce_v1 = READ_ONCE(rxe_roce_v1);
}

int rxe_newlink(const char *name, struct net_device *netdev)
{
	struct weft_device *dev;
	int err;

	if (is_vlan_dev(netdev)) {
		netdev_err(netdev, "is a VLAN: add the rxe device to %s, which serves its VLANs too\n",
			   vlan_dev_real_dev(netdev)->name);
		return -EPERM;
	}
	if (netdev->type == ARPHRD_INFINIBAND) {
		netdev_err(netdev, "runs on an RDMA device, so it cannot carry an rxe device\n");
		return -EOPNOTSUPP;
	}

	/* A netdev that has just changed namespace may still have its old device. */
	weft_flush_removals();

	dev = weft_device_alloc(sizeof(struct rxe_device), &rxe_link_ops, netdev);
	if (!dev)
		return -ENOMEM;

	rxe_device_init(to_rxe_device(dev));
	err = rxe_device_open(to_rxe_device(dev));
	if (err) {
		weft_device_free(dev);
		return err;
	}
	return weft_device_register(dev, name);
}

void rxe_remove_devices(void)
{
	weft_remove_devices(&rxe_link_ops);
}
