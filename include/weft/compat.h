/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every difference between the supported kernels. Kbuild includes this in each
 * file, and the rest of Weft is written for Linux 6.12.
 *
 * Where an operation's prototype has changed, COMPAT_...(name, function) defines
 * @name with this kernel's prototype, and passes the call on to @function.
 */
#ifndef WEFT_COMPAT_H
#define WEFT_COMPAT_H

#include <linux/version.h>

#define WEFT_LINUX(major, minor) (LINUX_VERSION_CODE >= KERNEL_VERSION(major, minor, 0))

#if WEFT_LINUX(6, 15)
/* Files that define this do so too late for the headers here, but may repeat it. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

/* A macro below must come after the declaration that it renames. */
#include <linux/hrtimer.h>
#include <linux/net.h>
#include <net/netdev_lock.h>
#include <net/rtnetlink.h>
#include <net/udp_tunnel.h>
#include <rdma/ib_verbs.h>

#define hrtimer_init(timer, clock, mode) hrtimer_setup(timer, hrtimer_dummy_timeout, clock, mode)

#define COMPAT_NEWLINK(name, function)							\
static int name(struct net_device *dev, struct rtnl_newlink_params *params,		\
		struct netlink_ext_ack *extack)						\
{											\
	return function(rtnl_newlink_link_net(params), dev, params->tb, params->data,	\
			extack);							\
}
#else
#define COMPAT_NEWLINK(name, function)							\
static int name(struct net *net, struct net_device *dev, struct nlattr *tb[],		\
		struct nlattr *data[], struct netlink_ext_ack *extack)			\
{											\
	return function(net, dev, tb, data, extack);					\
}
#endif

#if WEFT_LINUX(6, 17)
#define _ib_alloc_device(size) _ib_alloc_device(size, &init_net)
#define system_unbound_wq system_dfl_wq

/* A workqueue that is not unbound must now say so. */
#undef alloc_workqueue
#define alloc_workqueue(format, flags, ...) ({						\
	unsigned int given = (flags);							\
											\
	alloc_hooks(alloc_workqueue_noprof(format, given & WQ_UNBOUND ? given :		\
					   given | WQ_PERCPU, __VA_ARGS__));		\
})

/* Weft makes no DMA handles, so ib_uverbs never has one to pass. */
#define COMPAT_DMA_HANDLE struct ib_dmah *dmah,
#else
#define COMPAT_DMA_HANDLE
#endif

#define COMPAT_REG_USER_MR(name, function)						\
static struct ib_mr *name(struct ib_pd *pd, u64 start, u64 length, u64 iova,		\
			  int access, COMPAT_DMA_HANDLE struct ib_udata *udata)		\
{											\
	return function(pd, start, length, iova, access, udata);			\
}

#if WEFT_LINUX(6, 19)
#define kernel_bind(sock, address, size) kernel_bind(sock, (void *)(address), size)
#define kernel_connect(sock, address, size, flags) \
	kernel_connect(sock, (void *)(address), size, flags)
#endif

#if WEFT_LINUX(7, 1)
#define resize_cq resize_user_cq
#define COMPAT_CQ_SIZE unsigned int
#else
#define COMPAT_CQ_SIZE int
#endif

#if WEFT_LINUX(7, 2)
#define ib_umem_get ib_umem_get_va
#define setup_udp_tunnel_sock(net, sock, config) setup_udp_tunnel_sock(net, (sock)->sk, config)
#define udp_tunnel_sock_release(sock) udp_tunnel_sock_release((sock)->sk)
#endif

#endif
