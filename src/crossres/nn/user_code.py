"""Finding a user's own code, and telling its versions apart."""

import ast
import inspect
import pkgutil
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

LIBRARIES = {"crossres", "torch", "torch_geometric"}


def look_in(folders: Iterable[str | Path]) -> None:
    """Let the modules in these folders be imported, after all installed ones."""
    sys.path += [path for folder in folders if (path := str(Path(folder).absolute())) not in sys.path]


def locate(name: str) -> Any:
    """The object that a dotted name stands for."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise ValueError(f"cannot import {name}: {error}") from error


def sources(config: Mapping[str, Any]) -> list[str]:
    """The text of the files that define each ``_target_``, and of the user's own files that those import.

    Imports are read from the source, so those inside functions count too. A file is the user's own if it is not an
    installed package's, or if it belongs to the package of a ``_target_`` that is none of the ``LIBRARIES``.
    """
    targets = list(_targets(config))
    packages = {target.partition(".")[0] for target in targets} - LIBRARIES
    defining = [inspect.getmodule(locate(target)) for target in targets]
    waiting = [name for target in targets for name in _with_parents(target)]
    waiting += [module.__name__ for module in defining if module]
    texts = {module.__name__: inspect.getsource(module) for module in defining[:1] if module}
    seen = set()
    while waiting:
        if (name := waiting.pop()) not in seen and (path := _own_file(name, packages)):
            texts[name] = path.read_text(encoding="utf-8", errors="replace")
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            waiting += [parent for found in _imports(path, package) for parent in _with_parents(found)]
        seen.add(name)
    return [texts[name] for name in sorted(texts)]


def _targets(config: Any) -> Iterator[str]:
    if isinstance(config, Mapping):
        yield from [config["_target_"]] if "_target_" in config else []
        for value in config.values():
            yield from _targets(value)


def _with_parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


def _own_file(name: str, packages: set[str]) -> Path | None:
    """The module's source file if it is the user's, found without running any code."""
    top, *parts = name.split(".")
    if top in LIBRARIES or top == "__main__" or top in sys.stdlib_module_names or not top.isidentifier():
        return None
    spec = find_spec(top)
    for part in parts:
        folders = spec.submodule_search_locations if spec else None
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        return None
    path = Path(spec.origin)
    installed = path.is_relative_to(sysconfig.get_path("purelib")) or {"site-packages", "dist-packages"} & {*path.parts}
    return path if top in packages or not installed else None


def _imports(path: Path, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            yield from (str(name.value) for name in node.args[:1] if isinstance(name, ast.Constant))
