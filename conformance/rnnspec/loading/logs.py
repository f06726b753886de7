"""Keeps a check in the user's own process out of that process's log files."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rnnspec.loading import guard
from rnnspec.loading.patches import replaced


@contextmanager
def sparing_logs() -> Iterator[None]:
    """A handler's file may be open already, so the layer cannot catch what is written to it."""
    handle, initialise = logging.Handler.handle, logging.FileHandler.__init__
    made: list[logging.FileHandler] = []

    def handle_unless_guarded(handler: logging.Handler, record: logging.LogRecord) -> bool:
        if guard.current() and isinstance(handler, logging.FileHandler):
            return False
        return handle(handler, record)

    def initialise_and_note(handler: logging.FileHandler, *arguments: Any, **keywords: Any) -> None:
        initialise(handler, *arguments, **keywords)
        if guard.current():
            made.append(handler)

    try:
        with (
            replaced(logging.Handler, "handle", handle_unless_guarded),
            replaced(logging.FileHandler, "__init__", initialise_and_note),
        ):
            yield
    finally:
        for handler in made:
            _let_go_of_layer(handler)


def _let_go_of_layer(handler: logging.FileHandler) -> None:
    """A handler with no stream opens its real file for its next record, so later records are not lost."""
    if handler.stream and os.path.isdir(os.path.dirname(handler.baseFilename)):
        handler.stream.close()
        vars(handler)["stream"] = None
