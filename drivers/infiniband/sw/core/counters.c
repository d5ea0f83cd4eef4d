// SPDX-License-Identifier: GPL-2.0
/* The port counters. */
#include "trace.h"
#include "verbs.h"

/* The first seventeen have the names and the order of rdma_rxe's. */
static const struct rdma_stat_desc weft_counter_descs[WEFT_NUM_COUNTERS] = {
	[WEFT_CNT_SENT_PKTS] = { "sent_pkts" },
	[WEFT_CNT_RCVD_PKTS] = { "rcvd_pkts" },
	[WEFT_CNT_DUPLICATE_REQUEST] = { "duplicate_request" },
	[WEFT_CNT_OUT_OF_SEQUENCE] = { "out_of_seq_request" },
	[WEFT_CNT_RCVD_RNR] = { "rcvd_rnr_err" },
	[WEFT_CNT_SENT_RNR] = { "send_rnr_err" },
	[WEFT_CNT_RCVD_SEQUENCE_NAK] = { "rcvd_seq_err" },
	[WEFT_CNT_DEFERRED] = { "ack_deferred" },
	[WEFT_CNT_RETRY_EXCEEDED] = { "retry_exceeded_err" },
	[WEFT_CNT_RNR_RETRY_EXCEEDED] = { "retry_rnr_exceeded_err" },
	[WEFT_CNT_RETRY] = { "completer_retry_err" },
	[WEFT_CNT_SEND_ERROR] = { "send_err" },
	[WEFT_CNT_LINK_DOWNED] = { "link_downed" },
	[WEFT_CNT_SENDS] = { "rdma_sends" },
	[WEFT_CNT_RECVS] = { "rdma_recvs" },
	[WEFT_CNT_SENT_BYTES] = { "sent_bytes" },
	[WEFT_CNT_RCVD_BYTES] = { "rcvd_bytes" },
	[WEFT_CNT_SHORTCUT_PKTS] = { "shortcut_pkts" },
	[WEFT_CNT_SENT_PROBES] = { "sent_probes" },
	[WEFT_CNT_SEND_BACKOFFS] = { "send_backoffs" },
	[WEFT_CNT_SENT_CNP] = { "sent_cnp" },
	[WEFT_CNT_RCVD_CNP] = { "rcvd_cnp" },
	[WEFT_CNT_SENT_16B] = { "sent_16b_pkts" },
	[WEFT_CNT_RCVD_16B] = { "rcvd_16b_pkts" },

	[WEFT_DROP_TRUNCATED] = { "drop_truncated" },
	[WEFT_DROP_BACKLOG] = { "drop_backlog" },
	[WEFT_DROP_BAD_HEADER] = { "drop_bad_header" },
	[WEFT_DROP_BAD_ICRC] = { "drop_bad_icrc" },
	[WEFT_DROP_BAD_VCRC] = { "drop_bad_vcrc" },
	[WEFT_DROP_BAD_LANE] = { "drop_bad_lane" },
	[WEFT_DROP_BAD_ADDRESS] = { "drop_bad_address" },
	[WEFT_DROP_BAD_VERSION] = { "drop_bad_version" },
	[WEFT_DROP_BAD_OPCODE] = { "drop_bad_opcode" },
	[WEFT_DROP_BAD_LENGTH] = { "drop_bad_length" },
	[WEFT_DROP_NO_QP] = { "drop_no_qp" },
	[WEFT_DROP_NO_GROUP] = { "drop_no_group" },
	[WEFT_DROP_QP_STATE] = { "drop_qp_state" },
	[WEFT_DROP_WRONG_TRANSPORT] = { "drop_wrong_transport" },
	[WEFT_DROP_WRONG_SOURCE] = { "drop_wrong_source" },
	[WEFT_DROP_BAD_PKEY] = { "drop_bad_pkey" },
	[WEFT_DROP_BAD_QKEY] = { "drop_bad_qkey" },
	[WEFT_DROP_NO_RECEIVE] = { "drop_no_receive" },
	[WEFT_DROP_TOO_LONG] = { "drop_too_long" },
	[WEFT_DROP_SEQUENCE] = { "drop_sequence" },
	[WEFT_DROP_INVALID_REQUEST] = { "drop_invalid_request" },
	[WEFT_DROP_ACCESS] = { "drop_access" },
	[WEFT_DROP_STALE_REQUEST] = { "drop_stale_request" },
	[WEFT_DROP_STALE_RESPONSE] = { "drop_stale_response" },
	[WEFT_DROP_BAD_RESPONSE] = { "drop_bad_response" },
	[WEFT_DROP_OVERSIZE_DATAGRAM] = { "drop_oversize_datagram" },
};

/**
 * weft_drop() - count and trace a packet that goes no further
 * @dev: the device that drops it
 * @reason: one of the WEFT_DROP_ counters
 */
void weft_drop(struct weft_device *dev, enum weft_counter reason)
{
	weft_count(dev, reason);
	trace_weft_drop(dev, weft_counter_descs[reason].name);
}
EXPORT_SYMBOL_GPL(weft_drop);

u64 weft_counter_read(struct weft_device *dev, enum weft_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(dev->counters, cpu)[counter]);
	return sum;
}
EXPORT_SYMBOL_GPL(weft_counter_read);

struct rdma_hw_stats *weft_alloc_hw_port_stats(struct ib_device *ibdev, u32 port)
{
	/* Reading is cheap, so no reader is given an old value. */
	return rdma_alloc_hw_stats_struct(weft_counter_descs, WEFT_NUM_COUNTERS, 0);
}

int weft_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port, int index)
{
	for (int i = 0; i < WEFT_NUM_COUNTERS; i++)
		stats->value[i] = weft_counter_read(to_weft_device(ibdev), i);
	return WEFT_NUM_COUNTERS;
}
