// SPDX-License-Identifier: GPL-2.0
/*
 * Pages for packets.  Each CPU fills its own in turn, and uses each again once its
 * packets have been freed.  So steady traffic allocates no page, and clears none.
 */
#include <linux/skbuff.h>

#include "core.h"

/* Enough for all that a QP may have in flight. */
#define WEFT_PAGES	40

struct weft_pages {
	unsigned int filling;
	struct page_frag pages[WEFT_PAGES];
};

static DEFINE_PER_CPU(struct weft_pages, weft_pages);

/**
 * weft_find_room() - find a page to write a packet to
 * @size: the bytes wanted
 *
 * The caller keeps what it writes by advancing the offset and taking a reference.
 *
 * Context: softirqs off.
 * Return: a page with room for @size if one can be had, else a smaller one, or NULL.
 */
struct page_frag *weft_find_room(unsigned int size)
{
	struct weft_pages *own = this_cpu_ptr(&weft_pages);
	struct page_frag *page = &own->pages[own->filling];
	unsigned int next;

	if (likely(page->page && page->offset + size <= page->size))
		return page;

	/* The lowest idle page is the likeliest to be in the cache. */
	for (next = 0; next < WEFT_PAGES; next++) {
		if (!own->pages[next].page || page_ref_count(own->pages[next].page) == 1)
			break;
	}
	own->filling = next < WEFT_PAGES ? next : (own->filling + 1) % WEFT_PAGES;
	page = &own->pages[own->filling];
	return skb_page_frag_refill(size, page, GFP_ATOMIC | __GFP_NOWARN) ? page : NULL;
}
EXPORT_SYMBOL_GPL(weft_find_room);

/**
 * weft_take_room() - take part of a page, which put_page() gives back
 * @size: the bytes wanted
 *
 * Context: softirqs off.
 * Return: their start, on a cache line, or NULL if no page that can be had holds them.
 */
void *weft_take_room(unsigned int size)
{
	struct page_frag *page = weft_find_room(size + SMP_CACHE_BYTES);
	unsigned int start;

	if (!page || page->offset + size + SMP_CACHE_BYTES > page->size)
		return NULL;

	start = ALIGN(page->offset, SMP_CACHE_BYTES);
	page->offset = start + size;
	get_page(page->page);
	return page_address(page->page) + start;
}
EXPORT_SYMBOL_GPL(weft_take_room);

/**
 * weft_skb_attach() - end an skb with what has been written to a page
 * @skb: which has room for another fragment
 * @page: from weft_find_room()
 * @size: the bytes at its offset
 */
void weft_skb_attach(struct sk_buff *skb, struct page_frag *page, unsigned int size)
{
	int frags = skb_shinfo(skb)->nr_frags;

	if (skb_can_coalesce(skb, frags, page->page, page->offset)) {
		skb_frag_size_add(&skb_shinfo(skb)->frags[frags - 1], size);
	} else {
		get_page(page->page);
		skb_fill_page_desc_noacc(skb, frags, page->page, page->offset, size);
	}
	skb_len_add(skb, size);
	page->offset += size;
}
EXPORT_SYMBOL_GPL(weft_skb_attach);

/**
 * weft_skb_append() - copy to the end of an skb, in as many pages as it takes
 * @skb: which keeps its length if this fails
 * @data: the bytes
 * @size: their number
 *
 * Context: softirqs off.
 * Return: 0 or -ENOBUFS.
 */
int weft_skb_append(struct sk_buff *skb, const void *data, unsigned int size)
{
	unsigned int before = skb->len;

	for (unsigned int done = 0, part; done < size; done += part) {
		struct page_frag *page = weft_find_room(1);
		int frags = skb_shinfo(skb)->nr_frags;

		if (!page || (frags == MAX_SKB_FRAGS &&
			      !skb_can_coalesce(skb, frags, page->page, page->offset))) {
			pskb_trim_unique(skb, before);
			return -ENOBUFS;
		}
		part = min(size - done, page->size - page->offset);
		memcpy(page_address(page->page) + page->offset, data + done, part);
		weft_skb_attach(skb, page, part);
	}
	return 0;
}
EXPORT_SYMBOL_GPL(weft_skb_append);

void weft_pages_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct page_frag *pages = per_cpu(weft_pages, cpu).pages;

		for (int i = 0; i < WEFT_PAGES; i++) {
			if (pages[i].page)
				put_page(pages[i].page);
		}
	}
}
