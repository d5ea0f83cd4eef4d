/* SPDX-License-Identifier: GPL-2.0 */
/* RoCE frames of both versions, from the Ethernet header on. */
#ifndef FUZZ_ROCE_H
#define FUZZ_ROCE_H

#include "wire.h"

#define ROCE_PORT 4791
#define ETH_P_ROCE 0x8915

/* The bytes before the BTH, or 0 for a type that RoCE does not use. */
size_t roce_headers(const uint8_t *frame);
/* Set the lengths, add the ICRC, and send it. */
void roce_send(uint8_t *frame, size_t size);
/* Whether Weft's frame is RoCE. If so, its lengths and ICRC must be right. */
bool roce_check(const uint8_t *frame, size_t size);
/* Check what Weft has sent. */
void roce_drain(void);

#endif
