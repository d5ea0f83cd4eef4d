// SPDX-License-Identifier: GPL-2.0
#include "queue_pair.h"

#include "buffer.h"

struct settings settings_for(enum ibv_qp_type type)
{
	return (struct settings){
		.type = type,
		.cap = {
			.max_send_wr = 64,
			.max_recv_wr = 64,
			.max_send_sge = 4,
			.max_recv_sge = 4,
			.max_inline_data = 64,
		},
		.psn = 0x123456,
		.access = ACCESS_REMOTE,
		.reads = 16,
		.timeout = 18,	/* a second, which a busy host does not reach */
		.retries = 7,
		.rnr_timer = 12,
		.rnr_retries = RNR_FOREVER,
	};
}

struct ibv_cq *cq_new(struct port *port, int entries)
{
	struct ibv_comp_channel *channel = must(ibv_create_comp_channel(port->context));

	return must(ibv_create_cq(port->context, entries, NULL, channel, 0));
}

void cq_free(struct ibv_cq *cq)
{
	struct ibv_comp_channel *channel = cq->channel;

	succeeds(ibv_destroy_cq(cq));
	succeeds(ibv_destroy_comp_channel(channel));
}

struct ibv_srq *srq_new(struct port *port, uint32_t entries, uint32_t sges)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = entries, .max_sge = sges } };

	return must(ibv_create_srq(port->pd, &init));
}

static uint64_t extended_operations(enum ibv_qp_type type)
{
	uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (type != IBV_QPT_UD)
		operations |= IBV_QP_EX_WITH_RDMA_WRITE;
	if (type == IBV_QPT_RC)
		operations |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
			      IBV_QP_EX_WITH_ATOMIC_WRITE;
	return operations;
}

struct queue_pair qp_new(struct port *port, const struct settings *settings,
			 struct resources resources)
{
	struct queue_pair q = { .port = port, .settings = *settings };
	struct ibv_qp_init_attr_ex init = {
		.qp_type = settings->type,
		.cap = settings->cap,
		.sq_sig_all = settings->signal_all,
		.send_cq = resources.send_cq ?: cq_new(port, 2 * settings->cap.max_send_wr + 8),
		.recv_cq = resources.recv_cq ?: cq_new(port, 2 * settings->cap.max_recv_wr + 8),
		.srq = resources.srq,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = resources.pd ?: port->pd,
		.send_ops_flags = extended_operations(settings->type),
	};

	q.qp = must(ibv_create_qp_ex(port->context, &init));
	q.settings.cap = init.cap;
	q.settings.mtu = settings->mtu ?: port->attr.active_mtu;
	qp_init(&q);
	return q;
}

struct identity qp_identity(const struct queue_pair *q)
{
	return (struct identity){ q->port->address, q->qp->qp_num };
}

void qp_init(struct queue_pair *q)
{
	int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT_NUM,
		.qkey = QKEY,
		.qp_access_flags = q->settings.access,
	};

	mask |= q->settings.type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	succeeds(ibv_modify_qp(q->qp, &attr, mask));
}

void qp_ready_to_receive(struct queue_pair *q, struct identity peer)
{
	int mask = IBV_QP_STATE;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = port_path(q->port, &peer.address),
		.path_mtu = q->settings.mtu,
		.dest_qp_num = peer.qpn,
		.rq_psn = q->settings.psn,
		.max_dest_rd_atomic = q->settings.reads,
		.min_rnr_timer = q->settings.rnr_timer,
	};

	q->peer_qpn = peer.qpn;
	if (q->settings.type == IBV_QPT_UD)
		q->ah = must(ibv_create_ah(q->qp->pd, &attr.ah_attr));
	else
		mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (q->settings.type == IBV_QPT_RC)
		mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	succeeds(ibv_modify_qp(q->qp, &attr, mask));
}

void qp_ready_to_send(struct queue_pair *q)
{
	int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = q->settings.psn,
		.timeout = q->settings.timeout,
		.retry_cnt = q->settings.retries,
		.rnr_retry = q->settings.rnr_retries,
		.max_rd_atomic = q->settings.reads,
	};

	if (q->settings.type == IBV_QPT_RC)
		mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC;
	succeeds(ibv_modify_qp(q->qp, &attr, mask));
}

void qp_connect(struct queue_pair *q, struct identity peer)
{
	qp_ready_to_receive(q, peer);
	qp_ready_to_send(q);
}

void qp_connect_both(struct queue_pair *a, struct queue_pair *b)
{
	qp_connect(a, qp_identity(b));
	qp_connect(b, qp_identity(a));
}

void qp_move(struct queue_pair *q, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	succeeds(ibv_modify_qp(q->qp, &attr, IBV_QP_STATE));
}

enum ibv_qp_state qp_state(const struct queue_pair *q)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	succeeds(ibv_query_qp(q->qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state;
}

void expect_state(const struct queue_pair *q, enum ibv_qp_state state)
{
	char what[32];

	snprintf(what, sizeof(what), "QP state %d", state);
	for (double since = now(); qp_state(q) != state;)
		keep_waiting(since, what);
}

void qp_recycle(struct queue_pair *q)
{
	struct ibv_async_event event;

	qp_move(q, IBV_QPS_RESET);
	qp_init(q);
	if (q->ah)
		succeeds(ibv_destroy_ah(q->ah));
	while (port_event(q->port, 0, &event))
		;
}
