// SPDX-License-Identifier: GPL-2.0
/*
 * The target for the shared rings. An application writes what it likes to the rings of a QP
 * that is connected to itself. The provider would trust those, so it is left out.
 */
#include <byteswap.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "memory.h"
#include "raw_abi.h"

#define SHORTCUT "/sys/module/weft_core/parameters/shortcut"
#define DEPTH 7
/* The fields of a send request, but for an address that is never read. */
#define REQUEST_BYTES 56

enum { POST_SEND, POST_RECEIVE, DOORBELL, POKE, REWRITE, RESIZE_CQ, RESIZE_SRQ, MOVE };
enum { SENDS, RECEIVES, COMPLETIONS, RINGS };

/* The ring's own header cannot be believed. */
struct queue {
	struct ring ring;
	uint32_t shift;
	uint32_t mask;
};

static struct owner {
	struct queue_pair q;
	struct queue queues[RINGS];
} owners[4], *owner;

static struct ibv_mw *windows[2];
static int shortcut;

static struct queue queue_of(struct ring ring)
{
	return (struct queue){ ring, ring.shared->log2_elem_size, ring.shared->index_mask };
}

static struct queue new_queue(void)
{
	struct ring ring;

	rings_since(&ring, 1);
	rings_mark();
	return queue_of(ring);
}

static void open_owner(struct owner *new, struct port *port, enum ibv_qp_type type, bool shared)
{
	struct settings settings = settings_for(type);
	struct resources resources = {};
	struct ring rings[2];

	settings.cap.max_send_wr = DEPTH;
	settings.cap.max_recv_wr = DEPTH;
	settings.mtu = IBV_MTU_256;
	settings.reads = 2;
	settings.access |= ACCESS_FLUSH_GLOBAL;

	rings_mark();
	resources.send_cq = cq_new(port, DEPTH);
	resources.recv_cq = resources.send_cq;
	new->queues[COMPLETIONS] = new_queue();
	if (shared) {
		resources.srq = srq_new(port, DEPTH, 2);
		new->queues[RECEIVES] = new_queue();
	}
	new->q = qp_new(port, &settings, resources);
	rings_since(rings, 2 - shared);
	for (int i = 0; i < 2 - shared; i++)
		new->queues[i] = queue_of(rings[i]);
}

static void open_rings(void)
{
	struct port *port = port_open("rxe0");

	memory_open(port);
	open_owner(&owners[0], port, IBV_QPT_RC, false);
	open_owner(&owners[1], port, IBV_QPT_RC, true);
	open_owner(&owners[2], port, IBV_QPT_UC, false);
	open_owner(&owners[3], port, IBV_QPT_UD, true);
	shortcut = open(SHORTCUT, O_WRONLY);
}

/* Only the provider knows the handle's number, which it puts in each request. */
static void name_address_handle(void)
{
	struct rxe_send_wqe *wqe = ring_slot(&owner->queues[SENDS].ring);

	post(&owner->q, (struct work){ .opcode = IBV_WR_SEND, .unsignaled = true });
	define("ahno", bswap_32(wqe->wr.wr.ud.ah_num));
	define("qpno", bswap_32(owner->q.qp->qp_num));
}

static void begin_rings(uint8_t settings)
{
	owner = &owners[settings % COUNT_OF(owners)];
	check_eq(pwrite(shortcut, settings & 4 ? "N" : "Y", 1, 0), 1);
	qp_connect(&owner->q, qp_identity(&owner->q));
	if (owner->q.ah)
		name_address_handle();

	for (int i = 0; settings & 8 && i < 2; i++) {
		windows[i] = must(ibv_alloc_mw(owner->q.qp->pd, IBV_MW_TYPE_1 + i));
		define(i ? "key5" : "key4", bswap_32(windows[i]->rkey));
	}
}

/* The step's first @head bytes start the slot, and the rest goes @rest bytes in. */
static void publish(const struct queue *queue, const struct step *step, size_t head, size_t rest)
{
	struct rxe_queue_buf *shared = queue->ring.shared;
	uint8_t *slot = shared->data + ((shared->producer_index & queue->mask) << queue->shift);

	memcpy(slot, step->data, head);
	memcpy(slot + rest, step->data + head, (1U << queue->shift) - rest);
	shared->producer_index++;
}

/* A byte chooses the ring, and two more a word of it. */
static uint32_t *chosen_word(const struct step *step)
{
	const struct ring *ring = &owner->queues[step->data[0] % RINGS].ring;

	return (uint32_t *)ring->shared + get_be(step->data + 1, 2) % (ring->bytes / 4);
}

static void remap(struct queue *queue, const struct mminfo *info)
{
	struct ring ring = { mmap(NULL, info->size, PROT_READ | PROT_WRITE, MAP_SHARED,
				  owner->q.qp->context->cmd_fd, info->offset), info->size };

	check(ring.shared != MAP_FAILED);
	succeeds(munmap(queue->ring.shared, queue->ring.bytes));
	*queue = queue_of(ring);
}

static void resize_cq(uint32_t entries)
{
	struct ibv_cq *cq = owner->q.qp->send_cq;
	struct {
		uint64_t common;
		struct mminfo info;
	} response;
	struct ib_uverbs_resize_cq request = { (uintptr_t)&response, cq->handle, entries };

	if (!raw_command(cq->context, IB_USER_VERBS_CMD_RESIZE_CQ, &request, sizeof(request),
			 sizeof(response)))
		remap(&owner->queues[COMPLETIONS], &response.info);
}

static void resize_srq(struct ibv_srq *srq, uint32_t entries, uint32_t limit)
{
	uint32_t mask = IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT;
	struct mminfo info;
	struct {
		uint32_t handle, mask, entries, limit;
		uint64_t info;
	} request = { srq->handle, mask, entries, limit, (uintptr_t)&info };

	if (!raw_command(srq->context, IB_USER_VERBS_CMD_MODIFY_SRQ, &request, sizeof(request), 0))
		remap(&owner->queues[RECEIVES], &info);
}

static void step_rings(struct step *step)
{
	struct ibv_qp_attr attr = { .qp_state = step->data[0] % (IBV_QPS_ERR + 1) };
	struct ibv_qp *qp = owner->q.qp;

	switch (step->action) {
	case POST_SEND:
		publish(&owner->queues[SENDS], step, REQUEST_BYTES,
			offsetof(struct rxe_send_wqe, dma));
		break;
	case POST_RECEIVE:
		publish(&owner->queues[RECEIVES], step, 0, offsetof(struct rxe_recv_wqe, dma));
		break;
	case DOORBELL:
		ring_doorbell(&owner->q);
		break;
	case POKE:
		*chosen_word(step) = get_be(step->data + 3, 4);
		break;
	case REWRITE:
		keep_rewriting(chosen_word(step), get_be(step->data + 3, 4), step->data[7]);
		break;
	case RESIZE_CQ:
		resize_cq(step->data[0] % 64);
		break;
	case RESIZE_SRQ:
		if (qp->srq)
			resize_srq(qp->srq, step->data[0] % 64, step->data[1]);
		break;
	case MOVE:
		ibv_modify_qp(qp, &attr, IBV_QP_STATE);
	}
}

static void end_rings(void)
{
	struct rxe_queue_buf *sends = owner->queues[SENDS].ring.shared;
	struct rxe_queue_buf *receives = owner->queues[RECEIVES].ring.shared;
	struct rxe_queue_buf *completions = owner->queues[COMPLETIONS].ring.shared;

	keep_rewriting(NULL, 0, 0);
	sends->log2_elem_size = owner->queues[SENDS].shift;
	sends->index_mask = owner->queues[SENDS].mask;
	sends->producer_index = 0;
	qp_recycle(&owner->q);
	receives->producer_index = receives->consumer_index;
	completions->consumer_index = completions->producer_index;

	for (int i = 0; i < 2 && windows[i]; i++) {
		succeeds(ibv_dealloc_mw(windows[i]));
		windows[i] = NULL;
	}
	memory_check();
}

const struct target rings_target = { "rings", open_rings, begin_rings, step_rings, end_rings };
