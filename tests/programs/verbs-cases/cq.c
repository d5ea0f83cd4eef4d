// SPDX-License-Identifier: GPL-2.0
/* Completion queues: signalling, events, resizing and overflow. */
#include "cases.h"

static void expect_cq_event(struct ibv_cq *cq)
{
	struct ibv_cq *fired;
	void *context;

	if (!readable_within(cq->channel->fd, PATIENCE))
		fail("no completion event");
	succeeds(ibv_get_cq_event(cq->channel, &fired, &context));
	check(fired == cq);
	ibv_ack_cq_events(cq, 1);
}

static void expect_no_cq_event(struct ibv_cq *cq)
{
	check(!readable_within(cq->channel->fd, QUIET));
}

static void complete_writes(struct pair *p, int first, int count)
{
	struct work work = transfer(p, IBV_WR_RDMA_WRITE, 8);

	for (work.id = first; count--; work.id++)
		post(&p->a.q, work);
	/* A SEND that has arrived shows that the WRITEs before it are done. */
	post_receive_list(&p->b.q, 0, NULL, 0);
	post(&p->a.q, (struct work){ .opcode = IBV_WR_SEND, .unsignaled = true });
	expect_completion(p->b.recv_cq, 0, IBV_WC_SUCCESS);
	sleep_for(QUIET);
}

CASE(cq_unsignaled_requests_free_their_slots_silently)
{
	struct pair p = pair_new(IBV_QPT_RC);
	struct work work = transfer(&p, IBV_WR_RDMA_WRITE, 8);
	uint32_t depth = p.a.q.settings.cap.max_send_wr;

	for (work.id = 1; work.id <= 4 * depth; work.id++) {
		work.unsignaled = work.id % depth;
		post(&p.a.q, work);
		if (!work.unsignaled)
			expect_completion(p.a.send_cq, work.id, IBV_WC_SUCCESS);
	}
	expect_no_completion(p.a.send_cq);
}

CASE(cq_signal_all_overrides_the_request)
{
	struct settings settings = settings_for(IBV_QPT_RC);
	struct pair p;

	settings.signal_all = true;
	p = pair_with(&settings);
	run(&p.a.q, (struct work){ .opcode = IBV_WR_RDMA_WRITE, .unsignaled = true });
}

CASE(cq_event_fires_once_for_each_arming)
{
	struct pair p = pair_new(IBV_QPT_RC);

	exchange(&p, IBV_WR_SEND, 8);
	expect_no_cq_event(p.b.recv_cq);
	for (int i = 0; i < 2; i++) {
		succeeds(ibv_req_notify_cq(p.a.send_cq, 0));
		succeeds(ibv_req_notify_cq(p.b.recv_cq, 0));
		exchange(&p, IBV_WR_SEND, 8);
		exchange(&p, IBV_WR_SEND, 8);
		expect_cq_event(p.a.send_cq);
		expect_cq_event(p.b.recv_cq);
		expect_no_cq_event(p.b.recv_cq);
	}
}

static void deliver(struct pair *p, enum ibv_wr_opcode opcode, size_t length, unsigned int flags)
{
	struct work work = transfer(p, opcode, length);

	work.flags = flags;
	post_receive(&p->b.q, 2, slice(&p->b.in, 0, BUFFER_BYTES));
	run(&p->a.q, work);
	expect_completion(p->b.recv_cq, 2, IBV_WC_SUCCESS);
}

CASE(cq_solicited_event_needs_a_solicited_receive)
{
	static const struct {
		enum ibv_qp_type type;
		enum ibv_wr_opcode opcode;
		size_t length;
	} table[] = {
		{ IBV_QPT_RC, IBV_WR_SEND, 9000 },
		{ IBV_QPT_RC, IBV_WR_RDMA_WRITE_WITH_IMM, 0 },
		{ IBV_QPT_UC, IBV_WR_SEND_WITH_IMM, 9000 },
		{ IBV_QPT_UD, IBV_WR_SEND, 8 },
	};

	for (size_t i = 0; i < COUNT_OF(table); i++) {
		struct pair p = pair_new(table[i].type);

		doing("QP type %d, opcode %d", table[i].type, table[i].opcode);
		succeeds(ibv_req_notify_cq(p.a.send_cq, 1));
		succeeds(ibv_req_notify_cq(p.b.recv_cq, 1));
		deliver(&p, table[i].opcode, table[i].length, 0);
		expect_no_cq_event(p.b.recv_cq);
		deliver(&p, table[i].opcode, table[i].length, IBV_SEND_SOLICITED);
		expect_cq_event(p.b.recv_cq);
		check(!readable_within(p.a.send_cq->channel->fd, 0));
	}
}

CASE(cq_solicited_arming_does_not_weaken_a_full_one)
{
	struct pair p = pair_new(IBV_QPT_RC);

	succeeds(ibv_req_notify_cq(p.b.recv_cq, 0));
	succeeds(ibv_req_notify_cq(p.b.recv_cq, 1));
	exchange(&p, IBV_WR_SEND, 8);
	expect_cq_event(p.b.recv_cq);
}

CASE(cq_solicited_event_fires_on_a_flush)
{
	struct pair p = pair_new(IBV_QPT_RC);

	post_receive(&p.a.q, 2, slice(&p.a.in, 0, 8));
	post(&p.a.q, transfer(&p, IBV_WR_SEND, 8));
	succeeds(ibv_req_notify_cq(p.a.send_cq, 1));
	succeeds(ibv_req_notify_cq(p.a.recv_cq, 1));
	qp_move(&p.a.q, IBV_QPS_ERR);
	expect_cq_event(p.a.send_cq);
	expect_cq_event(p.a.recv_cq);
	expect_completion(p.a.send_cq, 1, IBV_WC_WR_FLUSH_ERR);
	expect_completion(p.a.recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
}

static struct pair pair_on_send_cq(struct ibv_cq *cq)
{
	struct settings settings = settings_for(IBV_QPT_RC);
	struct pair p = { side_new(port_a, &settings, (struct resources){ .send_cq = cq }),
			  side_new(port_b, &settings, (struct resources){}) };

	qp_connect_both(&p.a.q, &p.b.q);
	return p;
}

static void expect_writes(struct ibv_cq *cq, int first, int count)
{
	while (count--)
		expect_completion(cq, first++, IBV_WC_SUCCESS);
}

CASE(cq_resize_keeps_queued_entries)
{
	struct ibv_cq *cq = cq_new(port_a, 15);
	struct pair p = pair_on_send_cq(cq);

	doing("growing with entries on both sides of the ring's end");
	complete_writes(&p, 0, 10);
	expect_writes(cq, 0, 10);
	complete_writes(&p, 10, 12);
	succeeds(ibv_resize_cq(cq, 1000));
	check(cq->cqe >= 1000);
	complete_writes(&p, 22, 40);

	doing("shrinking below the queued entries");
	check_eq(ibv_resize_cq(cq, 4), EINVAL);
	check_eq(ibv_resize_cq(cq, port_a->limits.max_cqe + 1), EINVAL);
	expect_writes(cq, 10, 49);

	doing("shrinking");
	succeeds(ibv_resize_cq(cq, 4));
	check(cq->cqe >= 4 && cq->cqe < 1000);
	expect_writes(cq, 59, 3);
	exchange(&p, IBV_WR_SEND, 8);
}

CASE(cq_resize_under_traffic_loses_nothing)
{
	struct pair p = pair_new(IBV_QPT_RC);
	struct work work = transfer(&p, IBV_WR_RDMA_READ, 9000);

	for (int round = 0; round < 20; round++) {
		for (work.id = 0; work.id < 32; work.id++)
			post(&p.a.q, work);
		succeeds(ibv_resize_cq(p.a.send_cq, round % 2 ? 40 : 400));
		expect_writes(p.a.send_cq, 0, 32);
	}
	expect_no_completion(p.a.send_cq);
}

CASE(cq_of_one_entry_has_room_for_a_late_one)
{
	struct ibv_cq *cq = cq_new(port_a, 1);
	struct pair p = pair_on_send_cq(cq);

	complete_writes(&p, 0, 2);
	expect_writes(cq, 0, 2);
	expect_state(&p.a.q, IBV_QPS_RTS);
}

CASE(cq_overflow_raises_an_event_and_fails_the_qp)
{
	struct ibv_cq *cq = cq_new(port_a, 4);
	struct pair p = pair_on_send_cq(cq);
	struct work work = transfer(&p, IBV_WR_RDMA_WRITE, 8);
	struct ibv_async_event event;
	int on_cq = 0, on_qp = 0;

	for (work.id = 0; work.id < cq->cqe + 3UL; work.id++)
		post(&p.a.q, work);
	while (port_event(port_a, on_cq && on_qp ? QUIET : PATIENCE, &event)) {
		on_cq += event.event_type == IBV_EVENT_CQ_ERR && event.element.cq == cq;
		on_qp += event.event_type == IBV_EVENT_QP_FATAL && event.element.qp == p.a.q.qp;
	}
	check_eq(on_cq, 1);
	check_eq(on_qp, 1);
	expect_state(&p.a.q, IBV_QPS_ERR);
	expect_writes(cq, 0, cq->cqe);
}

CASE(cq_extended_reads_every_field)
{
	struct ibv_cq_init_attr_ex init = { .cqe = 8, .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct ibv_cq_ex *cq = must(ibv_create_cq_ex(port_b->context, &init));
	struct settings settings = settings_for(IBV_QPT_UD);
	struct resources resources = { .recv_cq = ibv_cq_ex_to_cq(cq) };
	struct pair p = pair_to(side_new(port_b, &settings, resources));
	struct ibv_poll_cq_attr attr = {};

	post_receive(&p.b.q, 2, slice(&p.b.in, 0, 1000));
	run(&p.a.q, transfer(&p, IBV_WR_SEND_WITH_IMM, 100));
	for (double since = now(); ibv_start_poll(cq, &attr);)
		keep_waiting(since, "a completion");
	check_eq(cq->status, IBV_WC_SUCCESS);
	check_eq(cq->wr_id, 2);
	check_eq(ibv_wc_read_opcode(cq), IBV_WC_RECV);
	check_eq(ibv_wc_read_byte_len(cq), GRH_BYTES + 100);
	check_eq(ibv_wc_read_imm_data(cq), IMM);
	check_eq(ibv_wc_read_qp_num(cq), p.b.q.qp->qp_num);
	check_eq(ibv_wc_read_src_qp(cq), p.a.q.qp->qp_num);
	ibv_end_poll(cq);
}
