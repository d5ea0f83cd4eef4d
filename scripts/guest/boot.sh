#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A guest's first command: what udev and an init system would have done.
# Arguments: the folder that becomes /lib/modules, and the guest's name.
set -e

# The kernel has booted on one CPU.
find /sys/devices/system/cpu -maxdepth 2 -path '*/cpu[1-9]*/online' -exec sh -c 'echo 1 >"$0"' {} \;

mkdir -p /lib/modules
mount --bind "$1" /lib/modules
echo "$2" >/proc/sys/kernel/hostname
printf '127.0.0.1 localhost %s\n::1 localhost\n' "$2" >/etc/hosts
: >/etc/resolv.conf
echo 7 >/proc/sys/kernel/printk
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
ip link set lo up

# Loading the providers of real adapters is much of a verbs program's start under emulation.
find /etc/libibverbs.d -type f ! -name 'rxe.*' ! -name 'siw.*' -delete

# Left alone, the first of these would add a dummy0 and the second a bond0.
mount -t tmpfs none /etc/modprobe.d
printf 'options dummy numdummies=0\noptions bonding max_bonds=0\n' >/etc/modprobe.d/guest.conf
modprobe -a ib_uverbs ib_umad rdma_ucm
