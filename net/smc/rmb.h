/* SPDX-License-Identifier: GPL-2.0 */
#ifndef WEFT_SMC_RMB_H
#define WEFT_SMC_RMB_H

#include <linux/scatterlist.h>

#include "link.h"

#define SMC_RMB_ORDER		20
#define SMC_RMB_SIZE		BIT(SMC_RMB_ORDER)
#define SMC_RMB_MAX_ELEMENTS	BIT(SMC_RMB_ORDER - SMC_MIN_ORDER)

struct smc_rmb_map {
	struct sg_table table;
	struct ib_mr *mr;
};

/**
 * struct smc_rmb - memory that the peer may write, cut into equal elements
 * @node: in the group's list, which only its worker changes
 * @base: SMC_RMB_SIZE bytes, which outlive the links for as long as a socket can read them
 * @order: of an element
 * @used: the elements that connections have; under the group's lock
 * @dirty: how much of each element may hold a former connection's data
 * @idle_since: when the last element was given back
 * @maps: its registration with each link
 */
struct smc_rmb {
	struct list_head node;
	u8 *base;
	u8 order;
	DECLARE_BITMAP(used, SMC_RMB_MAX_ELEMENTS);
	u32 dirty[SMC_RMB_MAX_ELEMENTS];
	unsigned long idle_since;
	struct smc_rmb_map maps[SMC_MAX_LINKS];
};

/**
 * struct smc_rmbe - the ring into which the peer writes one connection's data
 * @payer: the connection's socket, whose control group pays if an RMB must be made
 * @rmb: that it is in
 * @ring: its first byte, or NULL until it has been found
 * @order: of its size
 * @index: in @rmb, from 0
 */
struct smc_rmbe {
	struct sock *payer;
	struct smc_rmb *rmb;
	u8 *ring;
	u8 order;
	u8 index;
};

static inline struct smc_rkey smc_rmb_rkey(const struct smc_rmb *rmb, const struct smc_link *link)
{
	const struct ib_mr *mr = rmb->maps[link->slot].mr;

	return (struct smc_rkey) { .addr = mr->iova, .key = mr->rkey };
}

struct smc_rmb *smc_rmb_create(const struct smc_rmbe *wanted);
void smc_rmb_destroy(struct smc_rmb *rmb);
int smc_rmb_map(struct smc_rmb *rmb, struct smc_link *link);
int smc_rmb_register(struct smc_rmb *rmb, struct smc_link *link);
void smc_rmb_unmap(struct smc_rmb *rmb, struct smc_link *link);
bool smc_rmb_unused(const struct smc_rmb *rmb);

u8 smc_rmbe_order(const struct sock *sk);
bool smc_rmbe_take(struct smc_rmbe *rmbe, struct list_head *rmbs);
void smc_rmbe_scrub(const struct smc_rmbe *rmbe);
void smc_rmbe_give_back(const struct smc_rmbe *rmbe, u64 written);

#endif
