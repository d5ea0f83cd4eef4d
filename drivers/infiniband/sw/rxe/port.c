// SPDX-License-Identifier: GPL-2.0
/* The port of a Soft-RoCE device, which follows its netdev. */
#include <linux/ethtool.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>

#include "rxe.h"

#define RXE_GID_TABLE_LEN	1024

static struct rxe_device *rxe_of(struct ib_device *ibdev)
{
	return to_rxe_device(to_weft_device(ibdev));
}

static void rxe_read_speed(struct rxe_device *rxe)
{
	struct net_device *netdev = rxe->weft.netdev;
	struct ethtool_link_ksettings link;
	bool known;

	known = netif_running(netdev) && !__ethtool_get_link_ksettings(netdev, &link) &&
		link.base.speed != (u32)SPEED_UNKNOWN;
	WRITE_ONCE(rxe->speed, known ? link.base.speed : 0);
}

/* A notifier may run under the lock of this netdev or of one below it, which ethtool takes. */
void rxe_speed_work(struct work_struct *work)
{
	rtnl_lock();
	rxe_read_speed(container_of(work, struct rxe_device, speed_work));
	rtnl_unlock();
}

void rxe_netdev_event(struct weft_device *dev, unsigned long event)
{
	struct rxe_device *rxe = to_rxe_device(dev);
	struct net_device *netdev = dev->netdev;
	bool active = netif_running(netdev) && netif_carrier_ok(netdev);

	WRITE_ONCE(dev->mtu, ib_mtu_enum_to_int(iboe_get_mtu(netdev->mtu) ?: IB_MTU_256));
	/* The core makes up the first event, and holds only RTNL for it. */
	if (event == NETDEV_REGISTER)
		rxe_read_speed(rxe);
	else if (event == NETDEV_UP || event == NETDEV_CHANGE)
		schedule_work(&rxe->speed_work);

	if (active == rxe->active)
		return;

	WRITE_ONCE(rxe->active, active);
	weft_port_event(dev, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

/* Events reach nobody between ib_core's first look at the port and this call. */
static int rxe_enable_driver(struct ib_device *ibdev)
{
	struct rxe_device *rxe = rxe_of(ibdev);
	bool active = READ_ONCE(rxe->active);
	enum ib_port_state cached;
	int err;

	err = ib_get_cached_port_state(ibdev, WEFT_PORT, &cached);
	if (!err && cached != (active ? IB_PORT_ACTIVE : IB_PORT_DOWN))
		weft_port_event(&rxe->weft, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
	return err;
}

/* The nearest InfiniBand rate, without the RTNL that ib_get_eth_speed() takes. */
static void rxe_report_speed(struct ib_port_attr *attr, u32 speed)
{
	attr->active_width = speed > SPEED_25000 ? IB_WIDTH_4X : IB_WIDTH_1X;
	speed /= ib_width_enum_to_int(attr->active_width);

	if (speed > SPEED_10000)
		attr->active_speed = IB_SPEED_EDR;
	else
		attr->active_speed = speed > SPEED_2500 ? IB_SPEED_QDR : IB_SPEED_SDR;
}

static int rxe_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct rxe_device *rxe = rxe_of(ibdev);
	struct weft_device *dev = &rxe->weft;
	bool active = READ_ONCE(rxe->active);

	attr->state = active ? IB_PORT_ACTIVE : IB_PORT_DOWN;
	if (active)
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	else if (netif_running(dev->netdev))
		attr->phys_state = IB_PORT_PHYS_STATE_POLLING;
	else
		attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;

	attr->max_mtu = ib_mtu_int_to_enum(RXE_MAX_MTU);
	attr->active_mtu = ib_mtu_int_to_enum(READ_ONCE(dev->mtu));
	attr->max_msg_sz = WEFT_MAX_MESSAGE;
	attr->gid_tbl_len = RXE_GID_TABLE_LEN;
	attr->pkey_tbl_len = dev->num_pkeys;
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->ip_gids = true;
	attr->max_vl_num = 1;
	attr->bad_pkey_cntr = weft_counter_read(dev, WEFT_DROP_BAD_PKEY);
	attr->qkey_viol_cntr = weft_counter_read(dev, WEFT_DROP_BAD_QKEY);
	rxe_report_speed(attr, active ? READ_ONCE(rxe->speed) : 0);
	return 0;
}

static int rxe_get_port_immutable(struct ib_device *ibdev, u32 port,
				  struct ib_port_immutable *immutable)
{
	*immutable = (struct ib_port_immutable) {
		.pkey_tbl_len = to_weft_device(ibdev)->num_pkeys,
		.gid_tbl_len = RXE_GID_TABLE_LEN,
		.core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	};
	if (rxe_of(ibdev)->roce_v1)
		immutable->core_cap_flags |= RDMA_CORE_PORT_IBA_ROCE;
	return 0;
}

static enum rdma_link_layer rxe_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

/* With ib_device_set_netdev(), rdma_rxe would take a device of this driver id for its own. */
static struct net_device *rxe_get_netdev(struct ib_device *ibdev, u32 port)
{
	struct net_device *netdev = to_weft_device(ibdev)->netdev;

	dev_hold(netdev);
	return netdev;
}

static int rxe_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *change)
{
	if (mask != IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;

	memcpy(ibdev->node_desc, change->node_desc, sizeof(ibdev->node_desc));
	return 0;
}

static ssize_t parent_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n", to_weft_device(rdma_device_to_ibdev(device))->netdev->name);
}
static DEVICE_ATTR_RO(parent);

static struct attribute *rxe_attributes[] = { &dev_attr_parent.attr, NULL };
static const struct attribute_group rxe_attribute_group = { .attrs = rxe_attributes };

const struct ib_device_ops rxe_port_ops = {
	.device_group = &rxe_attribute_group,
	.enable_driver = rxe_enable_driver,
	.modify_device = rxe_modify_device,
	.query_port = rxe_query_port,
	.get_port_immutable = rxe_get_port_immutable,
	.get_link_layer = rxe_get_link_layer,
	.get_netdev = rxe_get_netdev,
	.add_gid = rxe_add_gid,
	.del_gid = rxe_del_gid,
};
