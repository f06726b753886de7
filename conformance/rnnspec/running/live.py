"""Checks an object in the user's own process."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rnnspec.judging.results import Result
from rnnspec.judging.settings import Settings
from rnnspec.loading.guard import Guard, guarding
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.loading.logs import sparing_logs
from rnnspec.loading.shadow import Shadow
from rnnspec.recognition import symbols
from rnnspec.running.accounting import Account
from rnnspec.running.examination import Examination


def check_object(target: Any, settings: Settings, dry: bool, example: tuple[Any, ...] | None = None) -> list[Result]:
    name = getattr(target, "__name__", type(target).__name__)
    found, wanted = symbols.of_live(name, target)
    account = Account(Examination(name, settings, Heartbeat(), dry), found, example=example)
    network = any(symbol.needs_network for symbol in found.values())
    with (
        TemporaryDirectory(prefix="rnnspec-", ignore_cleanup_errors=True) as scratch,
        sparing_logs(),
        guarding(Guard(Shadow(Path(scratch), links=False), network=network)),
    ):
        return account.results(wanted) or [account.nothing()]
