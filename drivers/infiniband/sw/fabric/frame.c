// SPDX-License-Identifier: GPL-2.0
/* Frames and trains, whatever their format. */
#include <kunit/visibility.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "frame.h"

/* Above this, kmalloc() wastes up to half of a block, and many kernels clear all of it. */
#define WEFT_SMALL_FRAME	SZ_1K

/**
 * weft_frame_alloc() - make a frame
 * @format: of its headers
 * @size: from WEFT_MIN_FRAME to WEFT_MAX_FRAME
 *
 * Return: the frame, or NULL.
 */
struct weft_frame *weft_frame_alloc(enum weft_format format, unsigned int size)
{
	unsigned int padded = ALIGN(size, 4);
	struct weft_frame *frame, *paged = NULL;

	if (size > WEFT_SMALL_FRAME) {
		local_bh_disable();
		paged = weft_take_room(struct_size(frame, data, padded));
		local_bh_enable();
	}
	frame = paged ?: kmalloc(struct_size(frame, data, padded), GFP_ATOMIC | __GFP_NOWARN);
	if (!frame)
		return NULL;

	*frame = (struct weft_frame) { .size = size, .format = format, .paged = paged };
	/* A cable sends whole words. */
	memset(frame->data + padded - 4, 0, 4);
	return frame;
}
EXPORT_SYMBOL_GPL(weft_frame_alloc);

/**
 * weft_frame_free() - free a frame
 * @frame: or NULL
 */
void weft_frame_free(struct weft_frame *frame)
{
	if (frame && frame->paged)
		skb_free_frag(frame);
	else
		kfree(frame);
}
EXPORT_SYMBOL_GPL(weft_frame_free);

void weft_frames_free(struct list_head *frames)
{
	struct weft_frame *frame, *next;

	list_for_each_entry_safe(frame, next, frames, node)
		weft_frame_free(frame);
}

/**
 * weft_grh_write() - write a route's GRH
 * @grh: where
 * @route: a global route
 * @length: the bytes that follow the GRH, without a VCRC
 */
void weft_grh_write(struct ib_grh *grh, const struct weft_route *route, unsigned int length)
{
	*grh = route->grh;
	grh->paylen = cpu_to_be16(length);
}
EXPORT_SYMBOL_GPL(weft_grh_write);

/**
 * weft_icrc() - finish an ICRC
 * @crc: the CRC-32 of the masked local header
 * @grh: the GRH, or NULL
 * @bth: the transport headers, which the payload follows
 * @size: the bytes from the BTH to the pad
 *
 * Return: the ICRC, which is stored little-endian.
 */
u32 weft_icrc(u32 crc, const struct ib_grh *grh, const struct ib_bth *bth, unsigned int size)
{
	struct ib_bth masked_bth = *bth;

	if (grh) {
		struct ib_grh masked_grh = *grh;

		ib_grh_mask_variant(&masked_grh);
		crc = weft_crc32(crc, &masked_grh, sizeof(masked_grh));
	}
	ib_bth_mask_variant(&masked_bth);
	crc = weft_crc32(crc, &masked_bth, sizeof(masked_bth));
	return ~weft_crc32(crc, bth + 1, size - sizeof(*bth));
}
EXPORT_SYMBOL_GPL(weft_icrc);

static u16 weft_frame_dlid(const struct weft_frame *frame)
{
	const void *header = frame->data;

	return frame->format == WEFT_FORMAT_16B ? opa_16b_dlid(header) & WEFT_LID_MASK :
						  ib_lrh_dlid(header);
}

static bool weft_frame_is_management(const struct weft_frame *frame)
{
	return frame->format == WEFT_FORMAT_LRH &&
	       ib_lrh_vl((void *)frame->data) == IB_VL_MANAGEMENT;
}

bool fabric_train_takes(const struct fabric_train *train, const struct weft_frame *frame)
{
	return !train->count ||
	       (fabric_train_has_room(train, frame->size) &&
		train->dlid == weft_frame_dlid(frame) &&
		train->management == weft_frame_is_management(frame));
}

/* The first frame decides where the train goes. */
void fabric_train_add(struct fabric_train *train, struct weft_frame *frame)
{
	if (!train->count) {
		*train = (struct fabric_train) {
			.frames = LIST_HEAD_INIT(train->frames),
			.dlid = weft_frame_dlid(frame),
			.management = weft_frame_is_management(frame),
		};
	}
	list_add_tail(&frame->node, &train->frames);
	train->count++;
	train->bytes += frame->size;
	train->words += frame->size / 4;
}
EXPORT_SYMBOL_IF_KUNIT(fabric_train_add);

/* Copies as much as memory allows, and returns whether that is anything. */
bool fabric_train_copy(struct fabric_train *copy, const struct fabric_train *train)
{
	struct weft_frame *frame, *twin;

	copy->count = 0;
	list_for_each_entry(frame, &train->frames, node) {
		twin = weft_frame_alloc(frame->format, frame->size);
		if (!twin)
			continue;

		twin->hops = frame->hops;
		memcpy(twin->data, frame->data, frame->size);
		fabric_train_add(copy, twin);
	}
	return copy->count;
}

/* Tell the receiver of congestion.  One marked frame speaks for the train. */
void fabric_train_mark(struct fabric_train *train)
{
	struct weft_frame *frame = list_last_entry(&train->frames, struct weft_frame, node);

	if (frame->format == WEFT_FORMAT_16B)
		opa_16b_set_fecn((void *)frame->data);
	else
		weft_lrh_mark(frame);
}
EXPORT_SYMBOL_IF_KUNIT(fabric_train_mark);

void fabric_train_free(struct fabric_train *train)
{
	if (train->count)
		weft_frames_free(&train->frames);
	train->count = 0;
}
