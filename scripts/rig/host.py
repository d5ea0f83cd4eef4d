# SPDX-License-Identifier: GPL-2.0
"""The host's side of every build: the cache, its locks, and running tools."""

import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("WEFT_CACHE")
             or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft").resolve()
JOBS = len(os.sched_getaffinity(0))
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PROGRESS_SECONDS = 30
OLDEST_GCC = 16


class RigError(Exception):
    """A failure whose message is all that the user needs."""


class ToolError(RigError):
    """A host program failed."""

    def __init__(self, argv: Iterable[object], output: str) -> None:
        super().__init__(f"{' '.join(map(str, argv))} failed:\n{output}")
        self.output = output


def say(text: str) -> None:
    """Report progress, past any capture of sys.stderr."""
    print(text, file=sys.__stderr__, flush=True)


def exit_after(main: Callable[[], int | None]) -> None:
    """End the program with main's status, or with a message in place of a traceback."""
    try:
        sys.exit(main())
    except RigError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:16]


def tool(*argv: str | Path, cwd: Path | None = None, feed: bytes = b"") -> str:
    """Run a host program and return its output. What it writes to stderr is passed on."""
    # Variables of the user's make or shell, such as ARCH, must not steer a kernel's build.
    environment = {name: value for name, value in os.environ.items()
                   if name in ("HOME", "TMPDIR", "APT_CONFIG") or name.lower().endswith("_proxy")}
    done = subprocess.run(argv, cwd=cwd, input=feed, capture_output=True, check=False,
                          env=environment | {"PATH": SYSTEM_PATH, "LC_ALL": "C"})
    output, errors = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
    if done.returncode:
        raise ToolError(argv, output + errors)
    if errors:
        say(errors.rstrip())
    return output


def make(*argv: str | Path, wrapper: Iterable[str | Path] = ()) -> str:
    return tool(*wrapper, "make", "-s", f"-j{JOBS}", *argv)


def gcc() -> str:
    """The user's own compiler, for programs and for the kernels that are built here."""
    return shutil.which("gcc") or "gcc"


@functools.cache
def gcc_version() -> str:
    """It belongs in the recipe of whatever that compiler makes."""
    version = tool(gcc(), "-dumpfullversion").strip()
    if int(version.split(".")[0]) < OLDEST_GCC:
        raise RigError(f"Guests need GCC {OLDEST_GCC} or later as `gcc` on PATH, "
                       f"and {gcc()} is {version}.")
    return version


def empty_folder(path: Path) -> Path:
    if path.exists():
        shutil.rmtree(path)
    path.mkdir(parents=True)
    return path


@contextmanager
def progress(what: str) -> Iterator[None]:
    """Announce a step, and show that it is alive while it lasts."""
    over, start = threading.Event(), time.monotonic()

    def tick() -> None:
        while not over.wait(PROGRESS_SECONDS):
            say(f"    {what}: {time.monotonic() - start:.0f} s so far")

    say(f"==> {what}")
    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        over.set()


@contextmanager
def outdated(folder: Path, recipe: str) -> Iterator[bool]:
    """Lock a cache folder, and tell whether it has yet to be made by this recipe.

    The folder counts as made once the block ends without an exception.
    """
    if any(character in str(CACHE) for character in " \t\n:,#$%'\"\\"):
        raise RigError(f"The kernel's build system cannot work in {CACHE}: "
                       "set WEFT_CACHE to a path without spaces or punctuation.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    stamp = folder / ".recipe"
    with open(f"{folder}.lock", "w", encoding="ascii") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with progress(f"Waiting for another build of {folder}"):
                fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == recipe:
            yield False
            return
        stamp.unlink(missing_ok=True)
        folder.mkdir(exist_ok=True)
        yield True
        stamp.write_text(recipe)
