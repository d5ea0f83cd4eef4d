// SPDX-License-Identifier: GPL-2.0
/* Making, mapping and resizing rings. */
#include <linux/mm.h>
#include <linux/vmalloc.h>
#include <rdma/uverbs_ioctl.h>

#include "ring.h"
#include "verbs.h"

struct weft_mapping {
	struct rdma_user_mmap_entry entry;
	void *buf;
	size_t size;
};

static struct weft_mapping *to_weft_mapping(struct rdma_user_mmap_entry *entry)
{
	return container_of(entry, struct weft_mapping, entry);
}

static int weft_ring_share(struct weft_ring *ring, size_t size, struct ib_udata *udata)
{
	struct ib_ucontext *context =
		container_of(udata, struct uverbs_attr_bundle, driver_udata)->context;
	struct weft_mapping *map;
	int err = -ENOMEM;

	map = kzalloc(sizeof(*map), WEFT_GFP);
	if (!map)
		return -ENOMEM;

	map->size = PAGE_ALIGN(size);
	map->buf = __vmalloc(map->size, WEFT_GFP | __GFP_ZERO);
	if (!map->buf)
		goto free;

	/* The offset only names the ring, so one page's worth of it will do. */
	err = rdma_user_mmap_entry_insert(context, &map->entry, PAGE_SIZE);
	if (err)
		goto free;

	ring->buf = map->buf;
	ring->entry = &map->entry;
	return 0;

free:
	weft_mmap_free(&map->entry);
	return err;
}

/* Make an empty ring for at least @capacity entries, mappable if there is a @udata. */
int weft_ring_create(struct weft_ring *ring, u32 capacity, size_t slot_size,
		     struct ib_udata *udata)
{
	size_t size;
	int err;

	*ring = (struct weft_ring) {
		.mask = roundup_pow_of_two(capacity + 1) - 1,
		.shift = order_base_2(slot_size),
	};
	size = sizeof(*ring->buf) + ((size_t)(ring->mask + 1) << ring->shift);

	if (udata) {
		err = weft_ring_share(ring, size, udata);
		if (err)
			return err;
	} else {
		ring->buf = kvzalloc(size, WEFT_GFP);
		if (!ring->buf)
			return -ENOMEM;
	}

	ring->buf->log2_elem_size = ring->shift;
	ring->buf->index_mask = ring->mask;
	return 0;
}

/* Mapped pages live on until they are unmapped.  A zeroed ring is left alone. */
void weft_ring_destroy(struct weft_ring *ring)
{
	if (ring->entry)
		rdma_user_mmap_entry_remove(ring->entry);
	else
		kvfree(ring->buf);
}

/* What the provider needs to map the ring; all zero if there is none. */
struct mminfo weft_ring_mminfo(const struct weft_ring *ring)
{
	struct mminfo info = {};

	if (ring->entry) {
		info.offset = rdma_user_mmap_get_offset(ring->entry);
		info.size = to_weft_mapping(ring->entry)->size;
	}
	return info;
}

static void weft_ring_move_one(struct weft_ring_move *move, struct weft_ring *to,
			       const struct weft_ring *from)
{
	memcpy(weft_ring_slot(to, move->copied), weft_ring_slot(from, move->first + move->copied),
	       1U << from->shift);
	move->copied++;
}

/*
 * The provider holds its end of a ring still during a resize, so the entries
 * that are there already can be copied before the owner's lock is taken.  An
 * application that does otherwise garbles only its own queue.
 */
void weft_ring_move_start(struct weft_ring_move *move, struct weft_ring *to,
			  const struct weft_ring *from, u32 producer)
{
	u32 count;

	move->copied = 0;
	if (!from->entry)
		return;

	move->first = weft_ring_consumer(from);
	count = min(weft_ring_distance(from, move->first, producer), to->mask);
	while (move->copied < count) {
		weft_ring_move_one(move, to, from);
		cond_resched();
	}
}

/*
 * Under the owner's lock: copy the rest and set the indices, or fail if it cannot
 * fit.  Interrupts are off, so the application must not have moved @producer since.
 */
int weft_ring_move_finish(struct weft_ring_move *move, struct weft_ring *to,
			  const struct weft_ring *from, u32 producer)
{
	u32 consumer = weft_ring_consumer(from);
	u32 count;

	if (!from->entry)
		move->first = consumer;

	count = weft_ring_distance(from, move->first, producer);
	if (count > to->mask)
		return -EINVAL;

	while (move->copied < count)
		weft_ring_move_one(move, to, from);
	weft_ring_set_producer(to, count);
	weft_ring_set_consumer(to, weft_ring_distance(from, move->first, consumer));
	return 0;
}

static int weft_map_pages(struct weft_mapping *map, struct vm_area_struct *vma)
{
	size_t size = vma->vm_end - vma->vm_start;
	int err = 0;

	if (size > map->size)
		return -EINVAL;

	vm_flags_set(vma, VM_DONTEXPAND);
	for (size_t offset = 0; offset < size && !err; offset += PAGE_SIZE) {
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page(map->buf + offset));
		cond_resched();
	}
	return err;
}

int weft_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry;
	int err;

	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;

	entry = rdma_user_mmap_entry_get_pgoff(context, vma->vm_pgoff);
	if (!entry)
		return -EINVAL;

	err = weft_map_pages(to_weft_mapping(entry), vma);
	rdma_user_mmap_entry_put(entry);
	return err;
}

void weft_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct weft_mapping *map = to_weft_mapping(entry);

	vfree(map->buf);
	kfree(map);
}
