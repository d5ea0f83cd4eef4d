// SPDX-License-Identifier: GPL-2.0
#include "cable.h"

#include <libdeflate.h>

#include "victim.h"
#include "work.h"

#define CABLE_PORT 14791
#define DATAGRAM_BYTES 12
#define OWN_NONCE 0x600df00d
enum { HELLO = 1, FRAMES };

#define VCRC_BYTES 2
#define HEADER_16B_BYTES 16

#define MAD_START (LRH_BYTES + BTH_BYTES + 8)
#define MAD_BYTES 256
#define M_KEY 0x6d6b65796d6b6579
enum { GET = 1, SET, RESPONSE = 0x81 };
enum { SWITCH_INFO = 0x12, PORT_INFO = 0x15, PKEYS, LANES, UNICAST = 0x19, MULTICAST = 0x1b };
enum { SWITCH = 1, ADAPTER };
enum { ARMED = 3, ACTIVE };
enum { POLLING = 0x20, DISABLED = 0x30 };

static uint32_t echo, sequence;
static uint64_t transaction;
static uint8_t answer[MAD_BYTES];

static uint16_t vcrc(const uint8_t *data, size_t size)
{
	uint16_t crc = 0xffff;

	while (size--) {
		crc ^= *data++;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ 0xd008 * (crc & 1);
	}
	return ~crc;
}

/* @masked holds the @local bytes of the first header, as the ICRC sees them. */
static void add_icrc(uint8_t *frame, size_t size, uint8_t *masked, size_t local, bool global)
{
	size_t bth = local + global * GRH_BYTES, start = bth + BTH_BYTES;
	uint32_t icrc;

	memcpy(masked + local, frame + local, start - local);
	if (global) {
		put_be(masked + local, 4, get_be(frame + local, 4) | 0x0fffffff);
		masked[local + 7] = 0xff;
	}
	masked[bth + 4] = 0xff;
	icrc = libdeflate_crc32(0, masked, start);
	icrc = libdeflate_crc32(icrc, frame + start, size > start ? size - start : 0);
	memcpy(frame + size, &icrc, ICRC_BYTES);
}

static size_t seal_lrh(uint8_t *frame, size_t size)
{
	bool global = (frame[1] & 3) == 3;
	uint8_t masked[128];
	uint16_t crc;

	size &= ~3;
	put_be(frame + 4, 2, (size + ICRC_BYTES) / 4);
	if (global)
		put_be(frame + LRH_BYTES + 4, 2, size + ICRC_BYTES - LRH_BYTES - GRH_BYTES);
	memcpy(masked, frame, LRH_BYTES);
	masked[0] |= 0xf0;
	memset(masked, 0xff, global * LRH_BYTES);
	add_icrc(frame, size, masked, LRH_BYTES, global);

	crc = vcrc(frame, size + ICRC_BYTES);
	memcpy(frame + size + ICRC_BYTES, &crc, VCRC_BYTES);
	return size + ICRC_BYTES + VCRC_BYTES;
}

/* The BTH's pad count is the input's. */
static size_t seal_16b(uint8_t *frame, size_t size)
{
	size_t total = (size + ICRC_BYTES + 1 + 7) & ~7;
	bool global = frame[8] == 0x0a;
	uint32_t masked[32];

	memcpy(masked, frame, HEADER_16B_BYTES);
	masked[0] = (masked[0] & ~0x7ff00000) | (total / 8 & 0x7ff) << 20;
	memcpy(frame, masked, sizeof(*masked));
	if (global)
		put_be(frame + HEADER_16B_BYTES + 4, 2, total - HEADER_16B_BYTES - GRH_BYTES);
	masked[0] |= 0x80000000;
	masked[1] |= 0x1ff00000;
	masked[3] |= 0x00ff0000;
	add_icrc(frame, total - ICRC_BYTES - 1, (uint8_t *)masked, HEADER_16B_BYTES, global);
	frame[total - 1] = 0x40 | (frame[HEADER_16B_BYTES + global * GRH_BYTES + 1] >> 4 & 7);
	return total;
}

/* A subnet manager can lock itself out, with a key that it forgets or by shutting its own way. */
static void keep_the_way_open(uint8_t *frame)
{
	uint8_t *mad = frame + MAD_START + ((frame[1] & 3) == 3) * GRH_BYTES, *info = mad + 64;

	if (frame[0] >> 4 != 15 || get_be(mad + 16, 2) != PORT_INFO)
		return;
	if (get_be(info, 8))
		put_be(info, 8, M_KEY);
	if (mad[23] <= 1 && (info[33] & 0xf0) == DISABLED)
		info[33] = POLLING;
}

void cable_send_datagram(const uint8_t *datagram, size_t size)
{
	static uint8_t frame[STEP_ROOM];

	put_udp(frame, OWN_HOST, CABLE_PORT, size);
	memcpy(frame + PAST_IP + UDP_BYTES, datagram, size);
	wire_send(frame, PAST_IP + UDP_BYTES + size);
}

static uint8_t *put_header(uint8_t *datagram, uint8_t type)
{
	put_be(datagram, 4, (0x100 | type) << 16);
	put_be(datagram + 4, 4, sequence++);
	put_be(datagram + 8, 4, echo);
	return datagram + DATAGRAM_BYTES;
}

void cable_send(enum format format, uint8_t *frame, size_t size, bool sealed)
{
	static uint8_t datagram[STEP_ROOM];
	uint8_t *label = put_header(datagram, FRAMES);

	if (sealed && format == FORMAT_LRH)
		keep_the_way_open(frame);
	if (sealed)
		size = format == FORMAT_LRH ? seal_lrh(frame, size) : seal_16b(frame, size);
	put_be(label, 4, size << 16 | format << 8);
	memcpy(label + 4, frame, size);
	cable_send_datagram(datagram, DATAGRAM_BYTES + 4 + (size + 3) / 4 * 4);
}

void cable_send_packet(uint8_t *frame, size_t size)
{
	put_be(frame, LRH_BYTES, 0x0002ULL << 48 | (uint64_t)ADAPTER_LID << 32 | OWN_LID);
	cable_send(FORMAT_LRH, frame, LRH_BYTES + size, true);
}

static void hear_frame(enum format format, const uint8_t *frame, size_t size)
{
	static uint8_t copy[STEP_ROOM];
	const uint8_t *mad = frame + MAD_START;

	memcpy(copy, frame, size);
	check_eq(format == FORMAT_LRH ? seal_lrh(copy, size - ICRC_BYTES - VCRC_BYTES) :
					seal_16b(copy, size - ICRC_BYTES - 1), size);
	check(!memcmp(copy, frame, size));

	if (size > MAD_START + MAD_BYTES && mad[3] == RESPONSE && get_be(mad + 8, 8) == transaction)
		memcpy(answer, mad, MAD_BYTES);
}

/* A frame that is cut between two datagrams goes unchecked. */
static void hear(uint8_t *frame, size_t size)
{
	uint8_t *datagram = frame + PAST_IP + UDP_BYTES, *at = datagram + DATAGRAM_BYTES;

	if (!carries(frame, IPPROTO_UDP) || get_be(frame + PAST_IP, 2) != CABLE_PORT)
		return;
	if (datagram[1] == HELLO) {
		echo = get_be(at, 4);
		define("ECHO", echo);
		return;
	}
	for (at += get_be(datagram + 2, 2); at + 4 + get_be(at, 2) <= frame + size;
	     at += 4 + (get_be(at, 2) + 3) / 4 * 4)
		hear_frame(at[2], at + 4, get_be(at, 2));
}

void cable_drain(void)
{
	wire_drain(hear);
}

static void greet(void)
{
	uint8_t datagram[DATAGRAM_BYTES + 16], *hello = put_header(datagram, HELLO);

	put_be(hello, 8, (uint64_t)OWN_NONCE << 32 | 7 << 24);
	put_be(hello + 8, 8, 0x1234);
	cable_send_datagram(datagram, sizeof(datagram));
}

static bool answered(void)
{
	cable_drain();
	return get_be(answer + 8, 8) == transaction;
}

/* A directed Set, at the node that is @hops away. Returns the attribute as it then stands. */
static const uint8_t *set(uint8_t hops, uint16_t attribute, uint32_t modifier, const uint8_t *data)
{
	uint8_t frame[MAD_START + MAD_BYTES + 8] = {}, *mad = frame + MAD_START;

	put_be(frame, LRH_BYTES, 0xf002ffff0000ffff);
	put_be(frame + LRH_BYTES, 4, 0x6400ffff);
	put_be(mad, 8, 0x0181010000000100 | (uint64_t)SET << 32 | hops);
	put_be(mad + 8, 8, transaction = (transaction + 1) | 0xfeedULL << 48);
	put_be(mad + 16, 8, (uint64_t)attribute << 48 | modifier);
	put_be(mad + 24, 8, M_KEY);
	put_be(mad + 32, 4, 0xffffffff);
	memcpy(mad + 64, data, 64);
	put_be(mad + 129, 2, 0x0702);

	for (double since = now();; greet()) {
		cable_send(FORMAT_LRH, frame, MAD_START + MAD_BYTES, true);
		if (answered())
			break;
		keep_waiting(since, "a management agent");
		if (answered())
			break;
	}
	return answer + 64;
}

static const uint8_t *set_port(uint8_t node, uint8_t port, uint8_t state, uint8_t physical)
{
	uint8_t info[64] = {
		[8] = 0xfe, 0x80, [17] = node, [19] = OWN_LID,
		[32] = state, physical, [36] = IBV_MTU_4096 << 4,
	};

	return set(node, PORT_INFO, port, info);
}

void subnet_restore(void)
{
	static const uint8_t pkeys[64] = { 0xff, 0xff }, lanes[64], top[64] = { [7] = OWN_LID };
	static const uint8_t unicast[64] = { 0xff, 0, 2, 1 }, multicast[64] = { 0, 6 };

	set_port(SWITCH, 0, 0, 0);
	set(SWITCH, SWITCH_INFO, 0, top);
	set(SWITCH, UNICAST, 0, unicast);
	set(SWITCH, MULTICAST, 0, multicast);
	set(SWITCH, PKEYS, 0, pkeys);
	if ((set_port(SWITCH, 2, 0, 0)[33] & 0xf0) == DISABLED)
		set_port(SWITCH, 2, 0, POLLING);
	for (uint8_t state = ARMED; state <= ACTIVE; state++) {
		set_port(SWITCH, 1, state, 0);
		set_port(SWITCH, 2, state, 0);
		set_port(ADAPTER, 1, state, 0);
	}
	set(ADAPTER, PKEYS, 0, pkeys);
	set(ADAPTER, LANES, 0, lanes);
}
