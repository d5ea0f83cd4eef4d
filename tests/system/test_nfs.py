# SPDX-License-Identifier: GPL-2.0
"""NFS over RDMA, which only the stock kernel has."""

import pytest

from harness.storage import round_trip, stock_with_data
from harness.verbs import counting, path

pytestmark = pytest.mark.kernel("stock")


@pytest.fixture(scope="module", params=["shortcut", "wire"])
def link(guest, request):
    with path(guest, request.param) as link:
        yield link


@pytest.fixture(scope="module")
def nfs_server(guest):
    stock_with_data(guest)
    guest.run("""
        modprobe -a nfsd rpcrdma
        mount -t nfsd none /proc/fs/nfsd
        mkdir -p /run/mounted /run/rpcbind /var/lib/nfs/v4recovery
        exportfs -i -o rw,insecure,no_root_squash,no_subtree_check,fsid=0 '*:/run/store'""")
    with guest.start("exec rpcbind -f") as rpcbind:
        guest.wait_for_tcp_port(111, rpcbind)
        with guest.start("exec rpc.mountd -F -p 20048") as mountd:
            guest.wait_for_tcp_port(20048, mountd)
            guest.run("rpc.nfsd --rdma=20049 --grace-time 10 2")
            yield
            guest.run("rpc.nfsd 0; exportfs -ua")


@pytest.mark.parametrize("version, export", [("3", "/run/store"), ("4.2", "/")])
def test_nfs(guest, nfs_server, link, version, export):
    options = f"vers={version},proto=rdma,port=20049" + ",nolock" * (version == "3")
    with counting(link.server) as growth:
        guest.run(f"mount -t nfs -o {options} {link.server.ip4}:{export} /run/mounted")
        try:
            guest.run(round_trip("/run/one", "/run/mounted/file", "/run/store/file", "1M")
                      + round_trip("/run/two", "/run/mounted/file", "/run/store/file", "99999"))
            assert guest.out("ls /run/mounted") == "file"
        finally:
            guest.run("umount /run/mounted; rm -f /run/store/file")
    assert growth["rdma_recvs"] > 80
