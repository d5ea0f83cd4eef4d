// SPDX-License-Identifier: GPL-2.0
/* The target for IPoIB: datagrams to ib0 on a RoCE port, and raw frames for it to send. */
#include <linux/if_packet.h>
#include <net/if.h>

#include "roce.h"
#include "stream.h"
#include "victim.h"

#define NETDEV "ib0"
#define IPOIB_QKEY 0x0b1b
#define BYSTANDER_PORT 7007

static int raw, bystander;
static uint32_t qpn;

static void open_ipoib(void)
{
	struct sockaddr_ll at = { AF_PACKET, 0, if_nametoindex(NETDEV) };
	struct sockaddr_in port = { AF_INET, htons(BYSTANDER_PORT) };
	socklen_t size = sizeof(at);

	wire_open();
	raw = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0);
	succeeds(bind(raw, (struct sockaddr *)&at, sizeof(at)));
	succeeds(getsockname(raw, (struct sockaddr *)&at, &size));
	qpn = get_be(at.sll_addr + 1, 3);
	define("QPN", qpn);

	bystander = socket(AF_INET, SOCK_DGRAM, 0);
	succeeds(bind(bystander, (struct sockaddr *)&port, sizeof(port)));
}

static void begin_ipoib(uint8_t settings)
{
	(void)settings;
}

static void step_ipoib(struct step *step)
{
	if (step->action == LINKS_OWN)
		send(raw, step->data, step->size, 0);
	else
		roce_send(step->data, step->size);
}

/* A UDP datagram, which is in turn short enough to be copied and long enough to take a page. */
static void end_ipoib(void)
{
	static uint8_t frame[2 * KIB], got[KIB];
	static uint64_t serial;
	uint8_t *bth = frame + PAST_IP + UDP_BYTES, *ip = bth + BTH_BYTES + 12;
	size_t size = ++serial % 2 ? 16 : KIB;

	roce_drain();

	put_udp(ip - ETH_HLEN, OWN_HOST, BYSTANDER_PORT, size);
	put_be(ip + 12, 8, 0xc6336402c6336401);
	set_ipv4_length(ip, IP_BYTES + UDP_BYTES + size);
	put_be(ip + IP_BYTES + UDP_BYTES, 8, serial);
	put_udp(frame, OWN_HOST, ROCE_PORT, 0);
	put_be(bth, 8, 0x6400ffff00000000 | qpn);
	put_be(bth + 8, 8, IPOIB_QKEY);
	put_be(bth + 16, 8, 0x0000002008000000);
	roce_send(frame, ip + IP_BYTES + UDP_BYTES + size - frame);

	check(events_of(bystander, POLLIN, PATIENCE));
	check_eq(recv(bystander, got, sizeof(got), 0), size);
	check_eq(get_be(got, 8), serial);
}

const struct target ipoib_target = { "ipoib", open_ipoib, begin_ipoib, step_ipoib, end_ipoib };
