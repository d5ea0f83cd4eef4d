// SPDX-License-Identifier: GPL-2.0
#include "victim.h"

#include "memory.h"
#include "work.h"

#define PEER_QPN 0x20
#define FIRST_PSN 0xfffffe
#define DEPTH 32
#define UD_SEND_ONLY 0x64

/* A request's ID is its number in its queue, above its length. */
struct tally {
	uint32_t posted;
	uint32_t completed;
};

static struct victim {
	struct queue_pair q;
	struct tally sends;
	struct tally receives;
} victims[4], *victim;

static struct address peer_address;
static struct ibv_mw *window;

/* The datagrams are numbered. On two CPUs, one may arrive after the next has been sent. */
static struct {
	struct queue_pair q;
	struct buffer buffer;
	uint64_t serial;
	uint64_t heard;
	uint64_t before_input;
} bystander;

static void await_datagram(void)
{
	post_receive(&bystander.q, 0, slice(&bystander.buffer, 0, bystander.buffer.length));
}

void victim_open(struct port *port, struct address peer, struct address group)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	struct settings settings;

	peer_address = peer;
	memory_open(port);
	for (size_t i = 0; i < COUNT_OF(victims); i++) {
		settings = settings_for(types[i]);
		settings.psn = FIRST_PSN;
		settings.reads = 2;
		settings.rnr_retries = 1;
		settings.access |= ACCESS_FLUSH_GLOBAL;
		victims[i].q = qp_new(port, &settings, (struct resources){
			.srq = i == 1 ? srq_new(port, 2 * DEPTH, 2) : NULL,
		});
	}
	succeeds(ibv_attach_mcast(victims[3].q.qp, &group.gid, group.lid));

	bystander.q = qp_new(port, &settings, (struct resources){});
	bystander.buffer = buffer_new(port->pd, GRH_BYTES + sizeof(bystander.serial), ACCESS_ALL);
	qp_connect(&bystander.q, (struct identity){ peer, PEER_QPN });
	await_datagram();
}

void victim_begin(uint8_t settings)
{
	victim = &victims[settings % COUNT_OF(victims)];
	victim->q.settings.mtu = settings & 4 ? IBV_MTU_4096 : IBV_MTU_256;
	qp_connect(&victim->q, (struct identity){ peer_address, PEER_QPN });
	define("QPN", victim->q.qp->qp_num);
	bystander.before_input = bystander.serial;
}

static int bind_window(uint64_t id, uint32_t length)
{
	struct ibv_send_wr *refused, wr = {
		.wr_id = id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw.bind_info = { regions[OPEN], IOVA, length, ACCESS_REMOTE },
	};

	window = window ?: must(ibv_alloc_mw(victim->q.qp->pd, IBV_MW_TYPE_2));
	wr.bind_mw.mw = window;
	wr.bind_mw.rkey = window->rkey;
	define("KEY4", window->rkey);
	return ibv_post_send(victim->q.qp, &wr, &refused);
}

static void send_one(uint32_t length, uint8_t choice, uint8_t flags)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ, IBV_WR_BIND_MW,
		IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_WRITE,
	};
	struct work work = {
		.opcode = opcodes[choice % COUNT_OF(opcodes)],
		.id = (uint64_t)victim->sends.posted << 32 | (length < 8 ? 8 : length),
		.flags = flags & (IBV_SEND_FENCE | IBV_SEND_SOLICITED),
		.local = { IOVA, length, regions[OPEN]->lkey },
	};

	if (victim->q.settings.type != IBV_QPT_RC && work.opcode == IBV_WR_ATOMIC_WRITE)
		return;
	victim->sends.posted += !(work.opcode == IBV_WR_BIND_MW ? bind_window(work.id, length) :
								  try_post(&victim->q, work));
}

static void receive_one(uint32_t length, bool read_only)
{
	uint64_t id = (uint64_t)victim->receives.posted++ << 32 | length;
	struct ibv_sge halves[] = {
		{ IOVA + OPEN_BYTES - length / 2, length / 2, regions[OPEN]->lkey },
		{ IOVA, length - length / 2, regions[read_only ? READ_ONLY : OPEN]->lkey },
	};

	post_receive_list(&victim->q, id, halves, COUNT_OF(halves));
}

static bool has_room(const struct tally *tally)
{
	return tally->posted - tally->completed < DEPTH;
}

bool victim_step(const struct step *step)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_SQD, IBV_QPS_RTS, IBV_QPS_ERR };
	struct ibv_qp_attr attr = { .qp_state = states[step->data[0] % COUNT_OF(states)] };
	uint32_t length = get_be(step->data, 2) % (OPEN_BYTES + 1);

	if (step->action == POST_SEND && has_room(&victim->sends))
		send_one(length, step->data[2], step->data[3]);
	else if (step->action == POST_RECEIVE && has_room(&victim->receives))
		receive_one(length, step->data[2] == 1);
	else if (step->action == MOVE)
		ibv_modify_qp(victim->q.qp, &attr, IBV_QP_STATE);
	return step->action >= POST_SEND && step->action <= MOVE;
}

static void collect(struct ibv_cq *cq, struct tally *tally)
{
	struct ibv_wc wc;

	while (poll_one(cq, &wc)) {
		check_eq(wc.wr_id >> 32, tally->completed++);
		check(wc.status || wc.opcode == IBV_WC_RECV_RDMA_WITH_IMM ||
		      wc.byte_len <= (uint32_t)wc.wr_id);
	}
}

void victim_end(void)
{
	struct queue_pair *q = &victim->q;

	qp_move(q, IBV_QPS_ERR);
	collect(q->qp->send_cq, &victim->sends);
	collect(q->qp->recv_cq, &victim->receives);
	check_eq(victim->sends.completed, victim->sends.posted);
	check(q->qp->srq || victim->receives.completed == victim->receives.posted);

	qp_recycle(q);
	if (window)
		succeeds(ibv_dealloc_mw(window));
	window = NULL;
	memory_check();
}

size_t bystander_packet(uint8_t *packet)
{
	put_be(packet, 4, UD_SEND_ONLY << 24 | 0xffff);
	put_be(packet + 4, 8, (uint64_t)bystander.q.qp->qp_num << 32);
	put_be(packet + BTH_BYTES, 8, (uint64_t)QKEY << 32 | PEER_QPN);
	put_be(packet + BTH_BYTES + 8, 8, ++bystander.serial);
	return BTH_BYTES + 16;
}

bool bystander_heard(void)
{
	struct ibv_wc wc;
	uint64_t serial;

	if (!poll_one(bystander.q.qp->recv_cq, &wc))
		return false;
	check_eq(wc.status, IBV_WC_SUCCESS);
	serial = get_be(bystander.buffer.data + GRH_BYTES, 8);
	check(serial > bystander.heard && serial <= bystander.serial);
	bystander.heard = serial;
	await_datagram();
	return serial > bystander.before_input;
}
