// SPDX-License-Identifier: GPL-2.0
/* The target for Soft-RoCE. */
#include "roce.h"

#include <libdeflate.h>

#include "victim.h"

static uint16_t type_of(const uint8_t *frame)
{
	return get_be(frame + 2 * ETH_ALEN, 2);
}

size_t roce_headers(const uint8_t *frame)
{
	switch (type_of(frame)) {
	case ETH_P_IP:
		return PAST_IP + UDP_BYTES;
	case ETH_P_IPV6:
		return ETH_HLEN + IP6_BYTES + UDP_BYTES;
	case ETH_P_ROCE:
		return ETH_HLEN + IP6_BYTES;
	default:
		return 0;
	}
}

static void set_lengths(uint8_t *frame, size_t size)
{
	size_t udp = roce_headers(frame) - UDP_BYTES;

	if (type_of(frame) == ETH_P_IP)
		set_ipv4_length(frame + ETH_HLEN, size - ETH_HLEN);
	else
		put_be(frame + ETH_HLEN + 4, 2, size - ETH_HLEN - IP6_BYTES);
	if (type_of(frame) != ETH_P_ROCE)
		put_be(frame + udp + 4, 2, size - udp);
}

/* Returns the frame's new size. */
static size_t seal(uint8_t *frame, size_t size)
{
	uint8_t masked[8 + IP6_BYTES + UDP_BYTES + BTH_BYTES], *ip = masked + 8;
	size_t bth = roce_headers(frame) - ETH_HLEN, start = ETH_HLEN + bth + BTH_BYTES;
	uint32_t icrc;

	if (!roce_headers(frame) || size < start)
		return size;
	set_lengths(frame, size + ICRC_BYTES);

	memset(masked, 0xff, 8);
	memcpy(ip, frame + ETH_HLEN, bth + BTH_BYTES);
	if (type_of(frame) == ETH_P_IP) {
		ip[1] = 0xff;
		ip[8] = 0xff;
		put_be(ip + 10, 2, 0xffff);
	} else {
		put_be(ip, 4, get_be(ip, 4) | 0x0fffffff);
		ip[7] = 0xff;
	}
	if (type_of(frame) != ETH_P_ROCE)
		put_be(ip + bth - 2, 2, 0xffff);
	ip[bth + 4] = 0xff;

	icrc = libdeflate_crc32(0, masked, 8 + bth + BTH_BYTES);
	icrc = libdeflate_crc32(icrc, frame + start, size - start);
	memcpy(frame + size, &icrc, ICRC_BYTES);
	return size + ICRC_BYTES;
}

void roce_send(uint8_t *frame, size_t size)
{
	wire_send(frame, seal(frame, size));
}

static bool is_roce(const uint8_t *frame)
{
	bool udp = carries(frame, IPPROTO_UDP) ||
		   (type_of(frame) == ETH_P_IPV6 && frame[ETH_HLEN + 6] == IPPROTO_UDP);

	return udp ? get_be(frame + roce_headers(frame) - 6, 2) == ROCE_PORT :
		     type_of(frame) == ETH_P_ROCE;
}

bool roce_check(const uint8_t *frame, size_t size)
{
	static uint8_t copy[STEP_ROOM];

	if (!is_roce(frame))
		return false;
	check_eq(seal(memcpy(copy, frame, size), size - ICRC_BYTES), size);
	check(!memcmp(copy, frame, size) && (size - ETH_HLEN) % 4 == 0);
	return true;
}

/* Two bytes give the size of a packet. Then come the headers, and packets without ICRCs. */
static void send_batch(struct step *step)
{
	static uint8_t batch[2 * STEP_ROOM], single[STEP_ROOM];
	size_t each = BTH_BYTES + get_be(step->data, 2), headers = roce_headers(step->data + 2);
	uint8_t *frame = step->data + 2, *end = step->data + step->size, *to = batch + headers;

	if (!is_roce(frame) || type_of(frame) == ETH_P_ROCE)
		return;
	memcpy(batch, frame, headers);
	memcpy(single, frame, headers);
	for (uint8_t *at = frame + headers; at < end; at += each) {
		size_t size = at + each < end ? each : (size_t)(end - at);

		memcpy(single + headers, at, size);
		to = mempcpy(to, single + headers, seal(single, headers + size) - headers);
		if (type_of(frame) == ETH_P_IP)
			put_be(single + ETH_HLEN + 4, 2, get_be(single + ETH_HLEN + 4, 2) + 1);
	}
	set_lengths(batch, to - batch);
	wire_send_batch(batch, to - batch, headers, each + ICRC_BYTES);
}

static void hear(uint8_t *frame, size_t size)
{
	roce_check(frame, size);
}

void roce_drain(void)
{
	wire_drain(hear);
}

static void open_roce(void)
{
	wire_open();
	victim_open(port_open("rxe0"), (struct address){ gid_parse("192.0.2.2") },
		    (struct address){ gid_parse("ff0e::1") });
}

static void step_roce(struct step *step)
{
	if (victim_step(step))
		return;
	if (step->action == LINKS_OWN)
		send_batch(step);
	else if (step->action == RAW)
		wire_send(step->data, step->size);
	else
		roce_send(step->data, step->size);
}

static void end_roce(void)
{
	uint8_t frame[128];
	size_t size = bystander_packet(frame + PAST_IP + UDP_BYTES);

	victim_end();
	roce_drain();

	put_udp(frame, OWN_HOST, ROCE_PORT, size);
	roce_send(frame, PAST_IP + UDP_BYTES + size);
	for (double since = now(); !bystander_heard();)
		keep_waiting(since, "the bystander's datagram");
}

const struct target roce_target = { "roce", open_roce, victim_begin, step_roce, end_roce };
