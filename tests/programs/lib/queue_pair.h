/* SPDX-License-Identifier: GPL-2.0 */
/* Making a QP and taking it through its states. */
#ifndef TESTS_QUEUE_PAIR_H
#define TESTS_QUEUE_PAIR_H

#include "port.h"

#define QKEY 0x1badcafe
#define PSN_MASK 0xffffff
#define RNR_FOREVER 7

struct settings {
	enum ibv_qp_type type;
	struct ibv_qp_cap cap;
	bool signal_all;
	uint32_t psn;		/* the first in both directions */
	enum ibv_mtu mtu;	/* zero for the port's own */
	unsigned int access;
	uint8_t reads;		/* READs and atomics in flight */
	uint8_t timeout;
	uint8_t retries;
	uint8_t rnr_timer;
	uint8_t rnr_retries;
};

/* Each field that is not set gets a default: the port's PD, or a new CQ with a channel. */
struct resources {
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_srq *srq;
};

/* What a peer needs to know in order to reach a QP. */
struct identity {
	struct address address;
	uint32_t qpn;
};

struct queue_pair {
	struct port *port;
	struct settings settings;
	struct ibv_qp *qp;
	struct ibv_ah *ah;	/* UD only: where posts go */
	uint32_t peer_qpn;
};

struct settings settings_for(enum ibv_qp_type type);
struct ibv_cq *cq_new(struct port *port, int entries);
void cq_free(struct ibv_cq *cq);
struct ibv_srq *srq_new(struct port *port, uint32_t entries, uint32_t sges);

/* The new QP is in INIT. */
struct queue_pair qp_new(struct port *port, const struct settings *settings,
			 struct resources resources);
struct identity qp_identity(const struct queue_pair *q);
void qp_init(struct queue_pair *q);
/* Back to INIT for another qp_connect(). Discards the port's waiting events. */
void qp_recycle(struct queue_pair *q);
void qp_ready_to_receive(struct queue_pair *q, struct identity peer);
void qp_ready_to_send(struct queue_pair *q);
void qp_connect(struct queue_pair *q, struct identity peer);
void qp_connect_both(struct queue_pair *a, struct queue_pair *b);
void qp_move(struct queue_pair *q, enum ibv_qp_state state);
enum ibv_qp_state qp_state(const struct queue_pair *q);
void expect_state(const struct queue_pair *q, enum ibv_qp_state state);

#endif
