"""A last line that holds a checksum of the text above it, and so shows whether anyone has edited a file."""

import re
import zlib

SEAL = re.compile(r"^# Written by rnnspec, checksum \d{10}$", re.M)


def plain(text: str) -> str:
    """Without what an editor changes merely by saving: the byte order mark, line ends and spaces before them."""
    lines = text.removeprefix("\ufeff").rstrip().splitlines()
    return "\n".join(line.rstrip() for line in lines)


def seal_for(text: str) -> str:
    checksum = zlib.crc32(plain(text).encode(errors="backslashreplace"))
    return f"# Written by rnnspec, checksum {checksum:010}"


def sealed(text: str) -> str:
    return f"{text.rstrip()}\n\n{seal_for(text)}\n"


def is_intact(text: str) -> bool:
    above, _, last = plain(text).rpartition("\n")
    return last == seal_for(above)
