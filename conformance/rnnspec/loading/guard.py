"""Keeps checked code from changing the user's files or using the network.

There are three lines of defence. Python's file functions are redirected to a shadow, so that code which writes still
works. An audit hook refuses what goes round them. In a child process, Landlock refuses what goes round Python.
"""

import errno
import inspect
import os
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from rnnspec.loading import databases
from rnnspec.loading.errors import is_importing_library
from rnnspec.loading.patches import once_imported, replaced
from rnnspec.loading.redirection import ON_THE_LINK, STAND_INS, WRITING, Entries, Function
from rnnspec.loading.shadow import Shadow, failure

CHANGES = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.truncate", "shutil.rmtree"), slice(1)),
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime", "os.setxattr", "os.removexattr"), slice(1)),
    **dict.fromkeys(("os.rename", "os.link"), slice(2)),
    "os.symlink": slice(1, 2),
}
"""The audit events that change files, and which of each one's arguments are those files."""
LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo")
CONNECTIONS = ("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg")
PROGRAMS = ("os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.startfile", "subprocess.Popen")
NO_NETWORK = "rnnspec lets checked code use no network, unless it declares rnnspec = {'network': True}"
NO_PROGRAMS = "rnnspec cannot keep another program from changing files here, so it starts none for this code"


class Refused(PermissionError):
    """The guard stopped the code, which may be right for all that."""


@dataclass
class Guard:
    shadow: Shadow
    confined: bool = False
    """The system itself refuses changes outside the shadow, from other programs too."""
    network: bool = False
    vouched_for: bool = True
    """The code that is running is known to be a cell, or was named by the user."""
    unreadable: set[Path] = field(default_factory=set)
    exempt: set[int | None] = field(default_factory=set)
    """Threads: the user's own, and any that is doing the guard's work."""

    @contextmanager
    def lifted(self) -> Iterator[None]:
        self.exempt.add(threading.get_ident())
        try:
            yield
        finally:
            self.exempt.discard(threading.get_ident())

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            if flags & WRITING:
                self._refuse_change(path)
            elif self.unreadable and self._resolved(path) in self.unreadable:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        elif event in CHANGES:
            for path in arguments[CHANGES[event]]:
                self._refuse_change(path)
        elif event == "sqlite3.connect":
            database = databases.named_by(arguments[0])
            if database and not database.is_read_only:
                self._refuse_change(database.file)
        elif event in PROGRAMS and not (self.confined or self.vouched_for or is_importing_library(sys._getframe())):
            raise Refused(NO_PROGRAMS)
        elif not self.network and (event in LOOKUPS or (event in CONNECTIONS and _is_internet(arguments[0]))):
            raise Refused(NO_NETWORK)

    def _resolved(self, path: Any) -> Path | None:
        with self.lifted():
            return Path(os.fsdecode(path)).resolve() if _is_path(path) else None

    def _refuse_change(self, path: Any) -> None:
        if (resolved := self._resolved(path)) and not self.shadow.is_free(resolved):
            raise Refused(f"rnnspec does not let checked code change {os.fsdecode(path)} in this way")


_guards: list[Guard] = []


def current() -> Guard | None:
    """The guard on this thread, if there is one."""
    return _guards[-1] if _guards and threading.get_ident() not in _guards[-1].exempt else None


def _is_path(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _is_internet(connection: socket.socket) -> bool:
    return connection.family in (socket.AF_INET, socket.AF_INET6)


@cache
def _listen() -> None:
    """An audit hook cannot be removed, so there is one for good. Between checks it does nothing."""
    watched = {"open", "sqlite3.connect", *CHANGES, *LOOKUPS, *CONNECTIONS, *PROGRAMS}

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in watched and (guard := current()):
            guard.audit(event, arguments)

    sys.addaudithook(hook)


def _redirected(real: Function, stand_in: Function) -> Function:
    @wraps(real)
    def redirected(*arguments: Any, **keywords: Any) -> Any:
        guard = current()
        if guard and keywords and not arguments:
            given = inspect.signature(real).bind(**keywords)
            arguments, keywords = given.args, given.kwargs
        path, *rest = arguments or (".",)
        if not guard or not _is_path(path) or not os.fspath(path) or keywords.get("dir_fd") is not None:
            return real(*arguments, **keywords)
        with guard.lifted():
            if original := guard.shadow.original(os.fsdecode(path)):
                try:
                    if real.__name__ not in ON_THE_LINK and keywords.get("follow_symlinks", True):
                        original = guard.shadow.followed(original)
                    return stand_in(guard.shadow, real, original, *rest, **keywords)
                except OSError as error:
                    if error.errno:  # Otherwise its own words would give way to "[Errno None] None".
                        error.filename = os.fspath(path)
                    raise
        return real(*arguments, **keywords)

    return redirected


def _moving(real: Function) -> Function:
    """A file that comes from the temporary folder moves into the shadow."""

    @wraps(real)
    def move(src: Any, dst: Any, **keywords: Any) -> Any:
        if guard := current():
            with guard.lifted():
                if not guard.shadow.original(os.fsdecode(src)) and (new := guard.shadow.original(os.fsdecode(dst))):
                    dst = guard.shadow.to_write(new, keep=False)
                    guard.shadow.made_links.pop(new, None)
        return real(src, dst, **keywords)

    return move


def _linking(real: Function) -> Function:
    @wraps(real)
    def symlink(src: Any, dst: Any, *arguments: Any, **keywords: Any) -> None:
        if guard := current():
            with guard.lifted():
                if link := guard.shadow.original(os.fsdecode(dst)):
                    if os.path.lexists(guard.shadow.to_read(link)):
                        raise failure(errno.EEXIST)
                    guard.shadow.link(link, os.fsdecode(src))
                    return
        real(src, dst, *arguments, **keywords)

    return symlink


def _connecting(real: Function) -> Function:
    @wraps(real)
    def connect(database: Any, *arguments: Any, **keywords: Any) -> Any:
        if (guard := current()) and (named := databases.named_by(database)):
            with guard.lifted():
                if original := guard.shadow.original(named.file):
                    database = databases.address_of_copy(guard.shadow, guard.shadow.followed(original), named.options)
                    keywords["uri"] = True
        return real(database, *arguments, **keywords)

    return connect


def _saving(real: Function) -> Function:
    """TorchScript writes from C++, and takes the path second."""

    @wraps(real)
    def save(m: Any, f: Any, *arguments: Any, **keywords: Any) -> Any:
        if (guard := current()) and _is_path(f):
            with guard.lifted():
                if original := guard.shadow.original(os.fsdecode(f)):
                    f = str(guard.shadow.to_write(guard.shadow.followed(original), keep=False))
        return real(m, f, *arguments, **keywords)

    return save


def _spawning(real: Function) -> Function:
    """A new Python, unlike a forked one, has no layer. It is another program, but raises no audit event."""

    @wraps(real)
    def prepare(name: str) -> Any:
        if guard := current():
            guard.audit("os.spawn", ())
        return real(name)

    return prepare


def _opening(real: Function) -> Function:
    """`open` is given a descriptor from the redirected `os.open`, so the file keeps the name that was asked for."""

    @wraps(real)
    def opening(file: Any, *arguments: Any, opener: Function | None = None, **keywords: Any) -> Any:
        guard = current()
        if not guard or not _is_path(file):
            return real(file, *arguments, opener=opener, **keywords)

        def guarded_opener(path: Any, flags: int) -> Any:
            guard.exempt.discard(threading.get_ident())
            return opener(path, flags) if opener else os.open(path, flags, 0o666)

        with guard.lifted():
            return real(file, *arguments, opener=guarded_opener, **keywords)

    return opening


def _scanning(real: Function) -> Function:
    @wraps(real)
    def scandir(path: Any = ".") -> Any:
        return Entries(path) if current() and isinstance(path, str | os.PathLike) else real(path)

    return scandir


WRAPPERS: dict[str, dict[str, Callable[[Function], Function]]] = {
    "builtins": {"open": _opening},
    "io": {"open": _opening},
    "os": {"scandir": _scanning, "rename": _moving, "replace": _moving, "symlink": _linking},
    "sqlite3": {"connect": _connecting},
    "sqlite3.dbapi2": {"connect": _connecting},
    "multiprocessing.spawn": {"get_preparation_data": _spawning},
    "torch.jit": {"save": _saving, "RecursiveScriptModule.save": _saving},
    # These keep their own reference to `open`.
    "tarfile": {"bltn_open": _opening},
    "bz2": {"_builtin_open": _opening},
}
"""By module and name: the functions for which a stand-in is not enough."""


def _redirect(stack: ExitStack, module_name: str, module: ModuleType) -> None:
    for name, stand_in in STAND_INS.get(module_name, {}).items():
        if hasattr(module, name):
            stack.enter_context(replaced(module, name, _redirected(getattr(module, name), stand_in)))
    for dotted, wrap in WRAPPERS.get(module_name, {}).items():
        class_name, _, name = dotted.rpartition(".")
        owner = getattr(module, class_name) if class_name else module
        stack.enter_context(replaced(owner, name, wrap(getattr(owner, name))))


@contextmanager
def guarding(guard: Guard) -> Iterator[Guard]:
    """Threads that are running already are the user's own, and are left alone."""
    _listen()
    guard.exempt = {thread.ident for thread in threading.enumerate()} - {threading.get_ident()}
    with ExitStack() as stack:
        stack.callback(os.chdir, os.getcwd())
        stack.enter_context(replaced(tempfile, "tempdir", str(guard.shadow.temporary)))
        for name in STAND_INS | WRAPPERS:
            stack.enter_context(once_imported(name, partial(_redirect, stack, name)))
        _guards.append(guard)
        stack.callback(_guards.remove, guard)
        yield guard


@contextmanager
def vouching(vouched_for: bool) -> Iterator[None]:
    """Only code that is vouched for may start a program where the system cannot confine it."""
    with ExitStack() as stack:
        if guard := current():
            stack.enter_context(replaced(guard, "vouched_for", vouched_for))
        yield
