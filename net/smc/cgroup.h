/* SPDX-License-Identifier: GPL-2.0 */
/* The memory cgroup that pays for a socket. */
#ifndef WEFT_SMC_CGROUP_H
#define WEFT_SMC_CGROUP_H

#include <linux/memcontrol.h>
#include <net/sock.h>

#ifdef CONFIG_MEMCG
static inline struct mem_cgroup *smc_cgroup_of(const struct sock *sk)
{
	return sk->sk_memcg;
}

/*
 * TCP charges a new connection to the task that accepts it, and a worker is in no
 * group.  So move @child, with what it has received so far, to its listener's.
 */
static inline void smc_cgroup_inherit(struct sock *child, const struct sock *listener)
{
	struct mem_cgroup *group = listener->sk_memcg;
	int held;

	if (!group || child->sk_memcg || !mem_cgroup_tryget(group))
		return;

	lock_sock(child);
	held = round_down(child->sk_forward_alloc + sk_rmem_alloc_get(child), PAGE_SIZE);
	__sk_mem_reclaim(child, held);
	child->sk_memcg = group;
	/* A refusal leaves a debt, which the socket must pay before it takes more. */
	if (held)
		__sk_mem_schedule(child, held, SK_MEM_RECV);
	release_sock(child);
}
#else
static inline struct mem_cgroup *smc_cgroup_of(const struct sock *sk)
{
	return NULL;
}

static inline void smc_cgroup_inherit(struct sock *child, const struct sock *listener)
{
}
#endif

#endif
