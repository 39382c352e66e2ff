"""The user's own code: importing it, blaming it for its own errors, and sending it to other processes."""

import hashlib
import importlib
import inspect
import io
import marshal
import pkgutil
import re
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, reduce
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from gnnx.errors import GnnxError, InputError
from gnnx.spec.wording import suggestion

_PACKAGE = "_gnnx_user"  # stands for the folder of the user's file, so that relative imports work
_GENERATED = re.compile(r"(_propagate|_edge_updater|nn\.sequential_\w+)_\w{8}\.py$")  # by PyG, from templates
_lock = threading.RLock()
_imported: set[str] = set()


@dataclass(frozen=True)
class UserCode:
    """`place` names it in messages. `digest` is the SHA-256 of its file and of the user's files that it imported."""

    value: Any
    place: str
    digest: str


def load(reference: str, folder: Path | None = None, then: Callable[[Any], Any] = lambda value: value) -> UserCode:
    """Run `FILE.py:name` or `package.module:name` afresh. The caller has checked that code is allowed.

    Imports are sought beside the file, in `folder` and in the working directory. `then` turns what the name holds into
    the value, while those can still be imported.
    """
    source, _, name = reference.rpartition(":")
    path = (folder or Path.cwd()) / source if source.endswith(".py") else None
    if path and not path.is_file():
        raise InputError(f"{path}: no such file")
    place = f"{path or source}:{name}"
    with _lock, _importing(source, [*_roots(path), *filter(None, [folder]), Path.cwd()]):
        with guarded(str(path or source), "importing it"):
            module = _execute(path) if path else importlib.import_module(source)
        try:
            value = reduce(getattr, name.split("."), module)
        except AttributeError:
            own = [key for key, each in vars(module).items() if getattr(each, "__module__", "") == module.__name__]
            hint = f"; {suggestion(name, own)}" if own else ""
            raise InputError(f"{path or source}: defines no '{name}'{hint}") from None
        value = then(value)
    return UserCode(value, place, digest_of([module, *(sys.modules.get(each) for each in _imported)]))


def digest_of(modules: Iterable[ModuleType | None]) -> str:
    """Of the modules' source files, wherever they lie."""
    files = {Path(file) for module in modules if (file := _file(module)) and not _GENERATED.search(file)}
    digests = sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file())
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


@contextmanager
def guarded(place: str, doing: str) -> Iterator[None]:
    """Around a call to the user's code. What it prints goes to standard error, and what it raises is an `InputError`.

    The message starts with the innermost line of the user's that was running, or else with `place`.
    """
    _diversion.enter()
    try:
        yield
    except GnnxError:
        raise
    except (Exception, SystemExit) as error:
        frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename:
            frames.append((error.filename, error.lineno))
        lines = [f"{file}:{line}" for file, line in frames if is_users(file)]
        said = " ".join(str(error.msg if isinstance(error, SyntaxError) else error).split())[:600]
        raise InputError(
            f"{lines[-1] if lines else place}: {doing} raised {type(error).__name__}{said and ': '}{said}"
        ) from error
    finally:
        _diversion.leave()


@cache
def is_users(file: str) -> bool:
    """Whether a source file is neither Python's, nor an installed package's, nor written by one."""
    if file.startswith("<frozen") or file == "<string>" or _GENERATED.search(file):
        return False
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    for name in ("gnnx", "torch", "torch_geometric"):  # these may be checkouts
        homes += getattr(sys.modules.get(name), "__path__", ())
    path = Path(file)
    if {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, homes)):
        return False
    return not any(path.relative_to(folder).as_posix() in _installed_in(folder) for folder in path.parents)


@cache
def _installed_in(folder: Path) -> frozenset[str]:
    """The files that an installer put in a folder of any name, as `pip install --target` does."""
    files: set[str] = set()
    with suppress(OSError):
        for record in folder.glob("*.dist-info/RECORD"):
            files.update(line.partition(",")[0] for line in record.read_text("utf-8", "replace").splitlines())
    return frozenset(files)


def dumps(value: object, place: str) -> bytes:
    """A pickle that holds the user's classes and functions themselves, so that it loads where their files are not."""
    with _lock, guarded(place, "pickling it for the worker processes"):
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [
            module
            for name, module in list(sys.modules.items())
            if name not in registered and _is_local(module) and module.__name__ == name
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            _UserPickler(file := io.BytesIO()).dump(value)
            return file.getvalue()
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


class _UserPickler(cloudpickle.Pickler):
    """RDKit's functions, as after `from rdkit.Chem import MolFromSmiles`, cannot be pickled, and so go by name.

    Code keeps its file's name, which cloudpickle drops, so that an error in a worker can point at it.
    """

    def reducer_override(self, value: Any) -> Any:
        if inspect.iscode(value):
            return marshal.loads, (marshal.dumps(value),)
        if type(value).__module__ == "Boost.Python" and type(value).__name__ == "function":
            function = value.__name__
            for name, module in list(sys.modules.items()):
                if _file(module) and vars(module).get(function) is value and not _is_local(module):
                    return pkgutil.resolve_name, (f"{name}:{function}",)
        return super().reducer_override(value)


class UserFunction:
    """A function of the user's that is guarded and has a fingerprint.

    It pickles by value. If it uses something that cannot be pickled, each worker reads its file instead.
    """

    def __init__(self, code: UserCode) -> None:
        if not callable(code.value):
            raise InputError(f"{code.place}: this is a {type(code.value).__name__}, not a function")
        self._function, self.place, self.digest = code.value, code.place, code.digest
        self.fingerprint = f"{code.digest}:{code.place.rpartition(':')[2]}"

    def __call__(self, argument: object) -> Any:
        with guarded(self.place, f"{self.place.rpartition(':')[2]}({argument!r})"):
            return self._function(argument)

    def __getstate__(self) -> dict[str, Any]:
        try:
            return vars(self) | {"_function": dumps(self._function, self.place)}
        except InputError:
            return vars(self) | {"_function": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["_function"] is None:
            vars(self).update(state, _function=_read_again(state["place"], state["digest"]))
            return
        with guarded(state["place"], "loading it in a worker process"):
            vars(self).update(state, _function=cloudpickle.loads(state["_function"]))


@cache
def _read_again(place: str, digest: str) -> Any:
    code = load(place)
    if code.digest != digest:
        raise InputError(f"{place}: it cannot be pickled, so a worker read it again, and found that it has changed")
    return code.value


class _Diversion:
    """Standard output is standard error for as long as any thread is inside."""

    def __init__(self) -> None:
        self._lock, self._inside, self._stdout = threading.Lock(), 0, sys.stdout

    def enter(self) -> None:
        with self._lock:
            if not self._inside:
                self._stdout, sys.stdout = sys.stdout, sys.stderr
            self._inside += 1

    def leave(self) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                sys.stdout = self._stdout


_diversion = _Diversion()


def _file(module: object) -> str | None:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return file if isinstance(file, str) else None


def _is_local(module: object) -> bool:
    """Whether another process might be unable to import it."""
    if type(module) is not ModuleType:
        return False
    if file := _file(module):
        return file.endswith(".py") and (is_users(file) or bool(_GENERATED.search(file)))
    return any(map(is_users, getattr(vars(module).get("__path__"), "_path", ())))  # a folder without __init__.py


def _roots(path: Path | None) -> list[Path]:
    """The file's folder, and the one that holds its outermost package."""
    if path is None:
        return []
    return [path.parent, next((each for each in path.parents if not (each / "__init__.py").exists()), path.parent)]


def _execute(path: Path) -> ModuleType:
    """Run a file from its source, never from cached bytecode, under a name that hides no other module."""
    package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
    package.__path__ = [str(path.parent)]
    name = f"{_PACKAGE}.{path.stem.replace('.', '_')}"
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_loader(name, loader, is_package=False)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def _importing(script: str, roots: list[Path]) -> Iterator[None]:
    """Forget what the last load imported, since two projects may each have a `layers.py`, and note what this one does.

    A script that parses its command line finds it empty.
    """
    for name in _imported:
        sys.modules.pop(name, None)
    _imported.clear()
    before, folders = set(sys.modules), [str(root) for root in roots]
    saved = sys.argv, sys.dont_write_bytecode, sys.path[:]
    sys.argv, sys.dont_write_bytecode, sys.path[:0] = [script], True, folders
    importlib.invalidate_caches()
    try:
        yield
    finally:
        _imported.update(name for name in set(sys.modules) - before if _is_local(sys.modules[name]))
        sys.argv, sys.dont_write_bytecode, sys.path[:] = saved
