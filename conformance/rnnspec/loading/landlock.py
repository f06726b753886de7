"""Asks Linux to refuse writes and connections, for this process and all that it starts. See `man 7 landlock`."""

import ctypes
import os
import struct
import sys
from contextlib import suppress

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
"""System calls. They have these numbers on every processor that Linux's Python wheels are built for."""
ASK_VERSION = 1
PATH_BENEATH = 1
SET_NO_NEW_PRIVILEGES = 38

WRITE_FILE = 1 << 1
REMOVE_AND_MAKE = 0b1_1111_1111 << 4
REFER = 1 << 13
TRUNCATE = 1 << 14
CHANGES = {1: WRITE_FILE | REMOVE_AND_MAKE, 2: REFER, 3: TRUNCATE}
"""The ways to change a file, by the version of Landlock that learnt to refuse them."""
CONNECTIONS = {4: 0b0011, 10: 0b1100}
"""Likewise for TCP and for UDP."""


def _call(number: int, *arguments: int | bytes | None) -> int:
    library = ctypes.CDLL(None, use_errno=True)
    passed = [ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments)]
    result: int = library.syscall(*passed)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def version() -> int:
    """0 where the system has no Landlock."""
    if sys.platform == "linux":
        with suppress(OSError):
            return _call(CREATE_RULESET, None, 0, ASK_VERSION)
    return 0


def _known(rights: dict[int, int]) -> int:
    return sum(bits for since, bits in rights.items() if since <= version())


def _allow(ruleset: int, folder: str, rights: int) -> None:
    with suppress(FileNotFoundError):
        descriptor = os.open(folder, os.O_PATH)
        _call(ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)


def confine(scratch: str, network: bool) -> bool:
    """Leave only `scratch` and devices writable, for good. Returns whether the system could do so."""
    if not version():
        return False
    changes = _known(CHANGES)
    handled = struct.pack("=QQ", changes, 0 if network else _known(CONNECTIONS))
    ruleset = _call(CREATE_RULESET, handled, len(handled), 0)
    _allow(ruleset, scratch, changes)
    _allow(ruleset, "/dev/shm", changes)  # Python's locks between processes are files here.
    for folder in ("/dev", "/proc"):
        _allow(ruleset, folder, changes & (WRITE_FILE | TRUNCATE))
    ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    _call(RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    return True
