"""Notes which of the user's functions run while a subject is judged."""

import sys
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from rnnspec.arithmetic.precisions import Precision
from rnnspec.calling.subjects import Arguments, Subject
from rnnspec.loading.definitions import Place, place_of
from rnnspec.standard.case import Case


@dataclass
class Coverage:
    ran: dict[CodeType, dict[str, Any]] = field(default_factory=dict)
    """With each one's globals."""
    classes: set[type] = field(default_factory=set)
    """Of the first argument of each call, which for a method is its instance."""

    @property
    def places(self) -> set[Place]:
        return set(map(place_of, self.ran))

    def _note(self, frame: FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        self.ran[code] = frame.f_globals
        if code.co_argcount:
            self.classes.add(type(frame.f_locals.get(code.co_varnames[0])))

    def watch(self, subject: Subject) -> None:
        """Tracing is slow, so only the first call of each kind is traced."""
        call, traced = subject.call, set[object]()
        latest: Case | None = None

        def watched(arguments: Arguments, case: Case, precision: Precision) -> Any:
            nonlocal latest
            if case is latest:
                return call(arguments, case, precision)
            latest = case
            kind = (case.options, case.operands, *(size == 1 for size in case.sizes.values()))
            if kind in traced:
                return call(arguments, case, precision)
            traced.add(kind)
            earlier = sys.gettrace()
            sys.settrace(self._note)
            try:
                return call(arguments, case, precision)
            finally:
                sys.settrace(earlier)

        vars(subject)["call"] = watched
