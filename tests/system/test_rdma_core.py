# SPDX-License-Identifier: GPL-2.0
"""rdma-core's own test suite, on in-tree rxe and then on Weft."""

import subprocess
from pathlib import Path

import pytest

from harness.rdma_core import UNPACK, run_suite
from rig.host import CHECKOUT
from rig.topology import loopback, set_shortcut

pytestmark = pytest.mark.kernel("uml")

PROGRAMS = CHECKOUT / "tests/programs"


@pytest.fixture(scope="module", autouse=True)
def suite(guest):
    guest.run(UNPACK)


@pytest.fixture(scope="module")
def passed_in_tree(guest):
    with loopback(guest, "intree") as link:
        passed, run = run_suite(link)
    assert len(passed) >= 80, run.stderr[-12000:]
    return passed


def test_nothing_fails_and_all_that_passes_in_tree_passes(guest, passed_in_tree):
    with loopback(guest) as link:
        passed, run = run_suite(link)
    print(f"{len(passed)} pass on Weft, and {len(passed_in_tree)} on in-tree rxe")
    assert run.status == 0, run.stderr[-12000:]
    # Later kernels' rxe has on-demand paging, which Weft does not offer.
    missing = sorted(name for name in passed_in_tree - passed if ".test_odp." not in name)
    assert not missing, "\n".join(missing)
    assert any(name.startswith("test_resize_cq ") for name in passed)


@pytest.mark.parametrize("shortcut", [True, False], ids=["shortcut", "packets"])
def test_reregistration(guest, shortcut):
    """With the stock provider alone these skip on any kernel: see rereg_preload.c."""
    subprocess.run(["gcc", "-std=gnu23", "-shared", "-fPIC", "-Wall", "-Werror", "-D_GNU_SOURCE",
                    "-I", PROGRAMS, "-o", guest.shared / "rereg.so",
                    Path(__file__).with_name("rereg_preload.c"),
                    *PROGRAMS.glob("lib/*.c"), "-libverbs"], check=True)
    with loopback(guest) as link:
        set_shortcut(guest, shortcut)
        passed, run = run_suite(link, "-k test_mr_rereg", "LD_PRELOAD=/shared/rereg.so")
        set_shortcut(guest, True)
    assert run.status == 0 and "skipped" not in run.stderr and len(passed) >= 4, run.stderr
