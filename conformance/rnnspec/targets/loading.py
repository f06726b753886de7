"""Runs the part of a file that a symbol needs, and likewise the parts of its sibling files that it imports."""

import ast
import builtins
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from rnnspec.registry import LIBRARIES
from rnnspec.targets import slicing, sources
from rnnspec.targets.errors import Unloadable, exception_text, missing_package
from rnnspec.targets.pulse import CALLING, IMPORTING, Fatal, Pulse
from rnnspec.targets.slicing import Slicer, Statement


@cache
def slicer(path: Path) -> Slicer:
    return Slicer(slicing.statements(sources.read(path)))


def _overrides(package: Path, name: str) -> bool:
    """Whether a package binds the name of one of its modules to something else, as `from .cell import cell` does."""
    binders = [each.node for each in slicer(package).every if name in each.binds]
    return any(
        not isinstance(node, ast.ImportFrom) or node.module not in (None, package.parent.name) for node in binders
    )


class Loader:
    def __init__(self, pulse: Pulse, roots: list[Path], hidden: Path | None = None) -> None:
        """`roots` are further folders in which to look for what a file imports."""
        self.pulse, self.roots, self.hidden = pulse, roots, hidden
        self.open: dict[Path, ModuleType] = {}
        self.wanted: dict[Path, set[str]] = {}

    def load(self, path: Path, wanted: Iterable[str]) -> ModuleType:
        if path in self.open:
            return self.open[path]
        if path == self.hidden:
            raise Unloadable("It is the solution, which a submission cannot use.")
        self.wanted[path] = set(wanted)
        kept, reached = slicer(path).needed(self.wanted[path])
        # Changes to the search path are only tried: most lead to a drive that is not here, and that nothing needs.
        tried, _ = slicer(path).needed({*self.wanted[path], slicing.SEARCH_PATH})
        module = self.open[path] = ModuleType(f"checked_{len(sys.modules)}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module
        # Last, so that imports inside functions find siblings, and no sibling hides a library.
        sys.path += [str(root) for root in (path.parent, *self.roots) if str(root) not in sys.path]
        unavailable = []
        try:
            for statement in tried:
                try:
                    self._run(statement, module, path, tried, reached)
                except Unloadable as error:
                    if statement.is_star:
                        unavailable.append(error)
                    elif statement in kept:
                        raise
        finally:
            del self.open[path]
        if unavailable and not self.open and reached - vars(module).keys() - vars(builtins).keys():
            raise unavailable[0]
        return module

    def _run(
        self, statement: Statement, module: ModuleType, path: Path, kept: list[Statement], reached: set[str]
    ) -> None:
        node = statement.node
        if (
            isinstance(node, ast.Import | ast.ImportFrom)
            and (found := self._siblings(node, path, kept, reached)) is not None
        ):
            vars(module).update(found)
            return
        try:
            self.pulse.enter(exec, statement.code, vars(module), doing=IMPORTING if statement.imports else CALLING)
        except ModuleNotFoundError as error:
            name = str(error.name)
            own = any((above / name).is_dir() or (above / f"{name}.py").is_file() for above in path.parents[1:3])
            hint = " A folder above the file holds that name: run rnnspec from there." * own
            raise Unloadable(missing_package(error) + hint) from None
        except Fatal as error:
            raise Unloadable(f"Loading stopped at {path.name}, line {node.lineno}. {error}") from None
        except Exception as error:
            verdict = "fail" if isinstance(error, NameError) else "error"
            raise Unloadable(f"It cannot be loaded. {exception_text(error)}", verdict) from None

    def _siblings(
        self, node: ast.Import | ast.ImportFrom, path: Path, kept: list[Statement], reached: set[str]
    ) -> dict[str, Any] | None:
        """The names that an import of the user's own files brings in; None for any other import."""
        alias = node.names[0]
        name = alias.asname or alias.name
        level, package = (node.level, node.module or "") if isinstance(node, ast.ImportFrom) else (0, "")
        file = self._find(package, level, path) if isinstance(node, ast.ImportFrom) else None
        inner = None if "." in name else self._find(f"{package}.{alias.name}".strip("."), level, path)
        if inner and not (file and _overrides(file, alias.name)):
            used = None if name in self.wanted[path] else slicing.attributes_used(kept, name)
            return {name: self._sibling(inner, used)}
        if not file:
            if level:
                raise Unloadable(f"It needs its sibling {'.' * level + (package or alias.name)!r}, which is not there.")
            return None
        wanted = reached if alias.name == "*" else {alias.name}
        found = vars(self._sibling(file, wanted))
        if alias.name == "*":
            return {each: found[each] for each in wanted if each in found and not each.startswith("_")}
        if alias.name not in found:
            raise Unloadable(f"It imports {alias.name!r} from {file.name}, which does not define it.")
        return {name: found[alias.name]}

    def _sibling(self, file: Path, wanted: set[str] | None) -> ModuleType:
        try:
            return self.load(file, slicer(file).bound if wanted is None else wanted)
        except Unloadable as error:
            raise Unloadable(f"In {file.name}: {error}", error.verdict) from None

    def _find(self, module: str, level: int, path: Path) -> Path | None:
        parts = module.split(".") if module else []
        if level:
            roots = list(path.parents[level - 1 : level])
        elif parts[0] in LIBRARIES:
            return None
        else:
            # A file inside a package may import it by name, from above.
            roots = [path.parent, *(above.parent for above in path.parents if above.name == parts[0]), *self.roots]
            sys.path += [str(root) for root in roots if str(root) not in sys.path]
        for base in (root.joinpath(*parts) for root in roots):
            for file in (base / "__init__.py", base.parent / f"{base.name}.py"):
                if file.is_file() and file != path:
                    return file
        return None
