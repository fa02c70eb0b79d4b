"""Names a piece of code, so that a snapshot outlives upgrades of everything else."""

import ast
import hashlib
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType


def fingerprint(root: str, within: str) -> str:
    """A hash of a module's code and of all that it imports from the package `within`, directly or not.

    Imports are followed, so no file can be forgotten. Comments and docstrings do not count, and of an imported number
    only the value does.
    """
    parts: dict[str, str] = {}
    waiting = [root]
    while waiting:
        name = waiting.pop()
        if name in parts or not f"{name}.".startswith(f"{within}."):
            continue
        module = import_module(name)
        tree = ast.parse(Path(module.__file__ or "").read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""
            elif isinstance(node, ast.Import):
                waiting += [each.name for each in node.names]
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), module.__package__)
                for each in node.names:
                    value = getattr(module, each.asname or each.name, None)
                    if type(value) in (int, float):
                        parts[f"{name}:{each.name}"] = repr(value)
                    else:
                        waiting.append(value.__name__ if isinstance(value, ModuleType) else source)
        parts[name] = ast.dump(tree)
    return hashlib.sha256(repr(sorted(parts.items())).encode()).hexdigest()[:16]
