// SPDX-License-Identifier: GPL-2.0
/* This end's RMBs.  Each is registered once, and its elements are reused. */
#include <kunit/visibility.h>
#include <linux/sched/mm.h>
#include <linux/vmalloc.h>

#include "cgroup.h"
#include "rmb.h"

#define SMC_RMB_PAGES		(SMC_RMB_SIZE / PAGE_SIZE)

/* The address that the peer is given, in place of one that would tell where the kernel is. */
#define SMC_RMB_IOVA		SMC_RMB_SIZE

/* A few connections get rings that suit bulk data.  The many get rings that are cheap. */
#define SMC_LARGE_ORDER		18
#define SMC_SMALL_ORDER		16
#define SMC_LARGE_BUDGET	SZ_32M

/* A control group at its limit gets TCP connections, and nothing in it is killed. */
#define SMC_RMB_GFP		(GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

static atomic_long_t smc_rmbe_bytes;

/* Make an RMB with elements like @wanted. */
struct smc_rmb *smc_rmb_create(const struct smc_rmbe *wanted)
{
	struct smc_rmb *rmb = kzalloc(sizeof(*rmb), GFP_KERNEL);
	struct mem_cgroup *own;

	if (!rmb)
		return NULL;

	own = set_active_memcg(smc_cgroup_of(wanted->payer));
	rmb->base = kvzalloc(SMC_RMB_SIZE, SMC_RMB_GFP);
	set_active_memcg(own);
	if (!rmb->base) {
		kfree(rmb);
		return NULL;
	}
	rmb->order = wanted->order;
	rmb->idle_since = jiffies;
	return rmb;
}
EXPORT_SYMBOL_IF_KUNIT(smc_rmb_create);

void smc_rmb_destroy(struct smc_rmb *rmb)
{
	kvfree(rmb->base);
	kfree(rmb);
}
EXPORT_SYMBOL_IF_KUNIT(smc_rmb_destroy);

static int smc_rmb_fill_table(const struct smc_rmb *rmb, struct sg_table *table, u32 max_segment)
{
	struct page **pages __free(kfree) = NULL;

	pages = kmalloc_array(SMC_RMB_PAGES, sizeof(*pages), GFP_KERNEL);
	if (!pages)
		return -ENOMEM;

	for (int i = 0; i < SMC_RMB_PAGES; i++) {
		const u8 *addr = rmb->base + i * PAGE_SIZE;

		pages[i] = is_vmalloc_addr(addr) ? vmalloc_to_page(addr) : virt_to_page(addr);
	}
	return sg_alloc_table_from_pages_segment(table, pages, SMC_RMB_PAGES, 0, SMC_RMB_SIZE,
						 max_segment, GFP_KERNEL);
}

/* Give the RMB a key for @link.  The key works after smc_rmb_register(). */
int smc_rmb_map(struct smc_rmb *rmb, struct smc_link *link)
{
	struct smc_rmb_map *map = &rmb->maps[link->slot];
	struct ib_device *ibdev = smc_link_device(link);
	struct sg_table *table = &map->table;
	struct ib_mr *mr;

	if (smc_rmb_fill_table(rmb, table, ib_dma_max_seg_size(ibdev)))
		return -ENOMEM;
	if (ib_dma_map_sgtable_attrs(ibdev, table, DMA_BIDIRECTIONAL, 0))
		goto free_table;
	if (!smc_link_coherent(link, sg_dma_address(table->sgl)))
		goto unmap;

	mr = ib_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG, SMC_RMB_PAGES);
	if (IS_ERR(mr))
		goto unmap;
	if (ib_map_mr_sg(mr, table->sgl, table->nents, NULL, PAGE_SIZE) != table->nents)
		goto free_mr;

	mr->iova = SMC_RMB_IOVA;
	map->mr = mr;
	return 0;

free_mr:
	ib_dereg_mr(mr);
unmap:
	ib_dma_unmap_sgtable_attrs(ibdev, table, DMA_BIDIRECTIONAL, 0);
free_table:
	sg_free_table(table);
	return -ENOMEM;
}

int smc_rmb_register(struct smc_rmb *rmb, struct smc_link *link)
{
	return smc_link_register(link, rmb->maps[link->slot].mr);
}

void smc_rmb_unmap(struct smc_rmb *rmb, struct smc_link *link)
{
	struct smc_rmb_map *map = &rmb->maps[link->slot];

	if (!map->mr)
		return;

	ib_dereg_mr(map->mr);
	map->mr = NULL;
	ib_dma_unmap_sgtable_attrs(smc_link_device(link), &map->table, DMA_BIDIRECTIONAL, 0);
	sg_free_table(&map->table);
}

bool smc_rmb_unused(const struct smc_rmb *rmb)
{
	return bitmap_empty(rmb->used, SMC_RMB_MAX_ELEMENTS);
}

/* The order of the element that a new connection should have. */
u8 smc_rmbe_order(const struct sock *sk)
{
	int asked = fls(READ_ONCE(sk->sk_rcvbuf) - 1);

	if (sk->sk_userlocks & SOCK_RCVBUF_LOCK)
		return clamp(asked, SMC_MIN_ORDER, SMC_RMB_ORDER);
	return atomic_long_read(&smc_rmbe_bytes) < SMC_LARGE_BUDGET ? SMC_LARGE_ORDER :
								      SMC_SMALL_ORDER;
}

/* Find a free element of @rmbe->order.  The oldest RMBs fill first, so that others can empty. */
bool smc_rmbe_take(struct smc_rmbe *rmbe, struct list_head *rmbs)
{
	unsigned int count = SMC_RMB_SIZE >> rmbe->order;
	struct smc_rmb *rmb;

	list_for_each_entry(rmb, rmbs, node) {
		unsigned int index = find_first_zero_bit(rmb->used, SMC_RMB_MAX_ELEMENTS);

		if (rmb->order != rmbe->order || index >= count)
			continue;

		__set_bit(index, rmb->used);
		rmbe->rmb = rmb;
		rmbe->index = index;
		rmbe->ring = rmb->base + (index << rmb->order);
		atomic_long_add(BIT(rmb->order), &smc_rmbe_bytes);
		return true;
	}
	return false;
}
EXPORT_SYMBOL_IF_KUNIT(smc_rmbe_take);

/* A peer can announce bytes that it never wrote.  They must not be another connection's. */
void smc_rmbe_scrub(const struct smc_rmbe *rmbe)
{
	memset(rmbe->ring, 0, rmbe->rmb->dirty[rmbe->index]);
	rmbe->rmb->dirty[rmbe->index] = 0;
}
EXPORT_SYMBOL_IF_KUNIT(smc_rmbe_scrub);

/* The peer has written at most @written bytes to the element. */
void smc_rmbe_give_back(const struct smc_rmbe *rmbe, u64 written)
{
	struct smc_rmb *rmb = rmbe->rmb;
	u32 *dirty = &rmb->dirty[rmbe->index];

	*dirty = clamp_t(u64, written, *dirty, BIT(rmb->order));
	__clear_bit(rmbe->index, rmb->used);
	rmb->idle_since = jiffies;
	atomic_long_sub(BIT(rmb->order), &smc_rmbe_bytes);
}
EXPORT_SYMBOL_IF_KUNIT(smc_rmbe_give_back);
