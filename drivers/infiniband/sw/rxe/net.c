// SPDX-License-Identifier: GPL-2.0
/*
 * What a network namespace needs while it has devices.
 *
 * A tunnel socket has batches split before it sees them, so packets are taken
 * just before it, after every firewall rule.  The sockets only hold the port and
 * make GRO merge its packets.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/netfilter_ipv4.h>
#include <linux/netfilter_ipv6.h>
#include <net/netns/generic.h>
#include <net/udp_tunnel.h>

#include "rxe.h"

/* Guarded by the lock of the device list, which the module's init and exit do not need. */
struct rxe_net {
	struct socket *sock4;
	struct socket *sock6;
	unsigned int devices;
};

static unsigned int rxe_net_id;

static const struct nf_hook_ops rxe_hooks[] = {
	{
		.hook = rxe_receive_udp,
		.pf = NFPROTO_IPV4,
		.hooknum = NF_INET_LOCAL_IN,
		.priority = NF_IP_PRI_LAST,
	}, {
		.hook = rxe_receive_udp,
		.pf = NFPROTO_IPV6,
		.hooknum = NF_INET_LOCAL_IN,
		.priority = NF_IP6_PRI_LAST,
	},
};

static int rxe_discard(struct sock *sk, struct sk_buff *skb)
{
	kfree_skb(skb);
	return 0;
}

static int rxe_bind(struct net *net, u8 family, struct socket **result)
{
	struct udp_tunnel_sock_cfg tunnel = { .encap_type = 1, .encap_rcv = rxe_discard };
	struct udp_port_cfg port = {
		.family = family,
		.local_udp_port = htons(ROCE_V2_UDP_DPORT),
		.ipv6_v6only = true,
	};
	struct socket *sock;
	int err;

	err = udp_sock_create(net, &port, &sock);
	if (err == -EADDRINUSE)
		pr_err("UDP port %d is taken\n", ROCE_V2_UDP_DPORT);
	if (err)
		return err;

	setup_udp_tunnel_sock(net, sock, &tunnel);
	udp_set_bit(GRO_ENABLED, sock->sk);
	*result = sock;
	return 0;
}

static void rxe_release_port(struct rxe_net *state)
{
	if (state->sock6)
		udp_tunnel_sock_release(state->sock6);
	udp_tunnel_sock_release(state->sock4);
	state->sock6 = NULL;
}

static int rxe_take_port(struct net *net)
{
	struct rxe_net *state = net_generic(net, rxe_net_id);
	int err;

	err = rxe_bind(net, AF_INET, &state->sock4);
	if (err || !ipv6_mod_enabled())
		return err;

	err = rxe_bind(net, AF_INET6, &state->sock6);
	if (err)
		rxe_release_port(state);
	return err;
}

/* The first namespace holds the port for as long as the module is loaded. */
static bool rxe_port_follows_devices(const struct net *net)
{
	return !net_eq(net, &init_net);
}

int rxe_net_open(struct net *net)
{
	struct rxe_net *state = net_generic(net, rxe_net_id);
	int err;

	if (!state->devices) {
		err = rxe_port_follows_devices(net) ? rxe_take_port(net) : 0;
		if (err)
			return err;

		err = nf_register_net_hooks(net, rxe_hooks, ARRAY_SIZE(rxe_hooks));
		if (err) {
			if (rxe_port_follows_devices(net))
				rxe_release_port(state);
			return err;
		}
	}
	state->devices++;
	return 0;
}

void rxe_net_close(struct net *net)
{
	struct rxe_net *state = net_generic(net, rxe_net_id);

	if (--state->devices)
		return;

	nf_unregister_net_hooks(net, rxe_hooks, ARRAY_SIZE(rxe_hooks));
	if (rxe_port_follows_devices(net)) {
		rxe_release_port(state);
		/* Freeing a route touches its namespace, which may be about to end. */
		rcu_barrier();
	}
}

/* A dying namespace has lost its netdevs by now, which has doomed its devices. */
static void __net_exit rxe_nets_exit(struct list_head *nets)
{
	weft_flush_removals();
}

static struct pernet_operations rxe_net_ops = {
	.exit_batch = rxe_nets_exit,
	.id = &rxe_net_id,
	.size = sizeof(struct rxe_net),
};

int rxe_net_init(void)
{
	int err;

	err = register_pernet_subsys(&rxe_net_ops);
	if (err)
		return err;

	err = rxe_take_port(&init_net);
	if (err)
		unregister_pernet_subsys(&rxe_net_ops);
	return err;
}

void rxe_net_exit(void)
{
	rxe_release_port(net_generic(&init_net, rxe_net_id));
	unregister_pernet_subsys(&rxe_net_ops);
}
