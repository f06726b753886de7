"""Runs the user's files as Python would, except that a statement which fails or is slow does not stop the rest."""

import ast
import inspect
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import abc, util
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from rnnspec.loading import guard, sources
from rnnspec.loading.errors import Unloadable, exception_text, is_library, missing_package
from rnnspec.loading.heartbeat import CALLING, IMPORTING, Fatal, Heartbeat
from rnnspec.loading.hurry import Hurried, Hurry
from rnnspec.loading.registry import LIBRARIES
from rnnspec.loading.setbacks import ANY_NAME, Lost, Setback, Setbacks
from rnnspec.loading.shell import Shell, display
from rnnspec.loading.sources import Passage
from rnnspec.loading.statements import Statement, statements

USES_SOLUTION = "It imports the solution, which a submission cannot use."


@dataclass
class Loaded:
    module: ModuleType
    path: Path
    passages: list[Passage] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    defined: dict[str, Any] = field(default_factory=dict)
    """What each `def` and `class` made, in case a demo goes on to use the name for something else."""
    missing_package: ModuleNotFoundError | None = None


class Loader(abc.Loader):
    """Also the import system's finder and loader for the user's own files, so that each is loaded once."""

    def __init__(self, heartbeat: Heartbeat, roots: Sequence[Path], patient: Collection[str] = ()) -> None:
        """`roots` are further folders in which to look for what a file imports. `patient` statements may be slow."""
        self.heartbeat, self.roots, self.patient = heartbeat, list(roots), patient
        self.setbacks, self.hurry = Setbacks(), Hurry()
        self.loaded: dict[Path, Loaded] = {}
        self.running: list[Statement] = []
        self.usual_path = set(sys.path)
        self.start = self.home = Path.cwd()
        """The working folder, and the folder of the target that is being loaded."""
        self.target: Path | None = None
        self.last_hurried: str | None = None
        sys.meta_path.insert(0, self)

    def load(self, path: Path) -> Loaded:
        """A target. Its package is loaded first, as when it is imported."""
        passages = sources.read(path)
        nodes = [node for passage in passages for node in ast.walk(passage.tree)]
        relative = [node.level for node in nodes if isinstance(node, ast.ImportFrom)]
        self.target, self.home = path, path.parent
        os.chdir(self.home if sources.is_notebook(path) else self.start)
        self._look_in(path.parent)
        package = self._package(path.parent, max(relative, default=0)) if path.suffix == ".py" else None
        if path not in self.loaded:
            self._make(path.stem, path, package)
        return self.loaded[path]

    def _look_in(self, folder: Path) -> None:
        self.roots.insert(0, folder)
        # Last, so that no file hides a library. `find_spec` gives the user's other files their usual precedence.
        sys.path += [str(root) for root in self.roots if str(root) not in sys.path]

    def _package(self, folder: Path, levels: int) -> ModuleType | None:
        """`levels` is how far up relative imports reach. They make a folder a package, even with no `__init__.py`."""
        file = folder / "__init__.py"
        if folder == folder.parent or not (levels > 0 or file.is_file()):
            self.roots.append(folder)
            return None
        parent = self._package(folder.parent, levels - 1)
        return self.loaded[file].module if file in self.loaded else self._make(folder.name, file, parent)

    def name_for(self, stem: str, path: Path, package: ModuleType | None) -> str:
        name = f"{package.__name__}.{stem}" if package else stem
        if sources.is_notebook(path):
            return "__main__"
        is_taken = name in LIBRARIES or name in sys.modules or "." in stem
        return f"{name.removesuffix(stem)}checked_{len(self.loaded)}" if is_taken else name

    def may_be_slow(self, statement: Statement, phase: str) -> bool:
        return statement.only_defines or phase in self.patient

    def _make(self, stem: str, path: Path, package: ModuleType | None) -> ModuleType:
        name = self.name_for(stem, path, package)
        folders = [str(path.parent)] if path.name == "__init__.py" else None
        spec = util.spec_from_file_location(name, path, loader=self, submodule_search_locations=folders)
        assert spec
        module = sys.modules[name] = util.module_from_spec(spec)
        if package:
            vars(package).setdefault(stem, module)
            module.__package__ = name if folders else package.__name__  # Also for a main program.
        if path.exists():
            self._run_module(module, path)
        return module

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] in LIBRARIES:
            return None
        folders = self._folders(name)
        spec = PathFinder.find_spec(name, path or folders)
        if not spec or not spec.origin or not any(Path(spec.origin).is_relative_to(each) for each in folders):
            return None
        if isinstance(spec.loader, SourceFileLoader) and not is_library(spec.origin):
            spec.loader, spec.cached = self, None
        return spec

    def _folders(self, name: str) -> list[str]:
        """Where the user's modules are: in folders that the code added, beside it, or written by it just now."""
        roots = list(map(str, self.roots))
        added = [entry for entry in map(str, sys.path) if entry not in self.usual_path and entry not in roots]
        # A file inside a package may import it by name, from above.
        above = [str(each.parent) for root in self.roots[:1] for each in (root, *root.parents) if each.name == name]
        folders = [*added, *roots, *above]
        if active := guard.current():
            originals = [active.shadow.original(folder) or Path(folder) for folder in folders]
            folders = [*map(str, originals), *(str(active.shadow.copy_of(each)) for each in originals)]
        return [folder for folder in folders if not is_library(folder + os.sep)]

    def get_data(self, path: str) -> bytes:
        """For `pkgutil.get_data`."""
        return Path(path).read_bytes()

    def get_resource_reader(self, name: str) -> Any:
        """For `importlib.resources`."""
        return SourceFileLoader(name, str(sys.modules[name].__file__)).get_resource_reader(name)

    def exec_module(self, module: ModuleType) -> None:
        path = Path(str(module.__file__))
        if _is_solution(path):
            raise Lost(Setback(Unloadable(USES_SOLUTION)))
        if path in self.loaded:
            sys.modules[module.__name__] = self.loaded[path].module
            return
        try:
            loaded = self._run_module(module, path)
        except Unloadable as error:
            raise Lost(Setback(Unloadable(f"In {path.name}: {error}"))) from None
        if loaded.missing_package and any(isinstance(each.node, ast.Try) for each in self.running[-1:]):
            # The importer is ready for this, and has another way.
            del self.loaded[path]
            raise loaded.missing_package

    def _run_module(self, module: ModuleType, path: Path) -> Loaded:
        passages, namespace = sources.read(path), vars(module)
        loaded = self.loaded[path] = Loaded(module, path)

        def lost(name: str) -> Any:
            setback = self.setbacks.at(namespace, name)
            raise Lost(setback) if setback else AttributeError(f"module {path.stem!r} has no attribute {name!r}")

        def run_file(other: Path) -> None:
            try:
                if _is_solution(path.parent / other):
                    raise Unloadable(USES_SOLUTION)
                self.run_passages(sources.read(path.parent / other), loaded)
            except Unloadable as error:
                # As after a star import that fails, any name that is missing may have been there.
                self.setbacks.spoil(namespace, ANY_NAME, Setback(Unloadable(f"%run {other.name}: {error}")))

        namespace["__getattr__"] = lost
        if sources.is_notebook(path) or any("get_ipython()." in passage.text for passage in passages):
            namespace["get_ipython"] = lambda: Shell(namespace, run_file)
            namespace["display"] = display
        self.run_passages(passages, loaded)
        return loaded

    def run_passages(self, passages: list[Passage], loaded: Loaded) -> None:
        namespace = vars(loaded.module)
        loaded.passages += passages
        for passage in passages:
            if passage.problem:
                self._pass_over(passage, Setback(Unloadable(passage.problem)), loaded)
                continue
            for statement in statements(passage, after=loaded.statements[-1:]):
                loaded.statements.append(statement)
                setback = self.run(statement, loaded)
                if setback and setback.hurried:
                    self.last_hurried = setback.hurried
                self.setbacks.record(statement, namespace, setback)
                if statement.is_star_import:
                    self._share_setbacks(statement, namespace)
                if isinstance(statement.node, ast.FunctionDef | ast.ClassDef) and statement.node.name in namespace:
                    loaded.defined[statement.node.name] = namespace[statement.node.name]

    def _pass_over(self, broken: Passage, setback: Setback, loaded: Loaded) -> None:
        """A notebook runs with broken cells in it. A definition in one replaces any earlier one."""
        namespace = vars(loaded.module)
        unbound = {name for statement in statements(broken) for name in statement.binds} - namespace.keys()
        for name in [*unbound, *sources.definitions_in(broken)]:
            self.setbacks.spoil(namespace, name, setback)

    def _share_setbacks(self, statement: Statement, namespace: dict[str, Any]) -> None:
        """A star import brings in what its module failed to define, too."""
        assert isinstance(statement.node, ast.ImportFrom)
        dotted = "." * statement.node.level + (statement.node.module or "")
        source = sys.modules.get(util.resolve_name(dotted, namespace["__package__"] or "_"))
        for (_, name), (holder, setback) in list(self.setbacks.spoiled.items()):
            if source and holder is vars(source) and (name == ANY_NAME or not name.startswith("_")):
                self.setbacks.spoil(namespace, name, setback)

    @contextmanager
    def _starting(self, statement: Statement, phase: str) -> Iterator[None]:
        self.running.append(statement)
        try:
            with self.heartbeat.within(phase), guard.vouching(False):
                yield
        finally:
            self.running.pop()

    def run(self, statement: Statement, loaded: Loaded) -> Setback | None:
        folder = Path(statement.code.co_filename).parent.name
        phase = f"loading {folder}/{statement.place}, column {statement.node.col_offset}"
        doing = IMPORTING if statement.imports else CALLING
        slow = Setback(Unloadable(f"Loading stopped at {statement.place}, which is slow."), hurried=phase)
        try:
            with self._starting(statement, phase), self.hurry.timing(self.may_be_slow(statement, phase)):
                self.heartbeat.enter(self._execute_by_its_data, statement, vars(loaded.module), doing=doing)
                return slow if self.hurry.struck else None
        except Hurried:
            return slow
        except Fatal as error:
            return Setback(Unloadable(f"Loading stopped at {statement.place}. {error}"))
        except (Exception, KeyboardInterrupt) as error:
            if isinstance(error, ModuleNotFoundError):
                loaded.missing_package = error
            # The file may be one that a slow statement was about to write.
            hurried = self.last_hurried if isinstance(error, FileNotFoundError) else None
            return self.setbacks.cause_of(error) or Setback(_explained(error, loaded.path), hurried)

    def _execute_by_its_data(self, statement: Statement, namespace: dict[str, Any]) -> None:
        """Code does not say whether it is run from its own folder or from the user's, until it misses a file."""
        here = Path.cwd()
        try:
            _execute(statement, namespace)
        except FileNotFoundError as error:
            elsewhere = self.home if here == self.start else self.start
            os.chdir(elsewhere)
            if Path.cwd() == here:
                raise
            try:
                _execute(statement, namespace)
            except FileNotFoundError:
                os.chdir(here)
                raise error from None


def _is_solution(path: Path) -> bool:
    active = guard.current()
    return active is not None and path.resolve() in active.unreadable


def _execute(statement: Statement, namespace: dict[str, Any]) -> None:
    if inspect.iscoroutine(result := eval(statement.code, namespace)):
        import asyncio

        asyncio.run(result)


def _explained(error: BaseException, path: Path) -> Unloadable:
    if isinstance(error, ModuleNotFoundError):
        name = str(error.name)
        is_own = any((above / name).is_dir() or (above / f"{name}.py").is_file() for above in path.parents[1:3])
        hint = " A folder above the file holds that name: run rnnspec from there." if is_own else ""
        return Unloadable(missing_package(error) + hint)
    verdict = "fail" if isinstance(error, NameError) else "error"
    return Unloadable(f"It cannot be loaded. {exception_text(error)}", verdict)
