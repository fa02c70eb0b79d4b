"""From a file to a `PlantFile`, or to a list of everything that is wrong with it."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gateway.errors import UserError
from gateway.plantfile.conflicts import conflicts, nearest
from gateway.plantfile.tables import PlantFile, Table, Tables
from gateway.plantfile.wiring import Wiring, table, wiring

MAX_CHARACTERS = 256_000
MAX_PROBLEMS = 100
LONG_DOTTED_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")
"""tomllib takes quadratic time over one."""
LINK_KEYS = ("plant:", "plant.endpoint", "plant.security", "security")

EXPECTED = {
    "float_type": "expected a number, without quotes",
    "int_type": "expected a whole number, without quotes",
    "bool_type": "expected true or false, without quotes",
    "string_type": "expected text in quotes",
    "list_type": "expected a list in square brackets",
    "dict_type": "expected a table",
    "model_type": "expected a table",
    "missing": "is required",
    "too_short": "must not be empty",
    "string_too_short": "must not be empty",
}


class PlantFileError(UserError):
    def __init__(self, source: str, problems: list[str], wiring: Wiring | None = None) -> None:
        count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
        super().__init__("\n  - ".join([f"{source} has {count}:", *problems[: MAX_PROBLEMS + 1]]))
        self.problems = problems
        self.wiring = wiring
        """Set where the way to the plant is sound, so that the tags can be checked in the same pass."""


def load(path: str | Path) -> PlantFile:
    path = Path(path)
    return parse(read_text(path), path.absolute().parent, source=str(path))


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise PlantFileError(str(path), ["it is not UTF-8 text, which TOML requires. Save it as UTF-8"]) from None
    except OSError as error:
        raise UserError(f"Cannot read the plant file {path}: {error.strerror}") from error


def parse(text: str, folder: Path = Path(), *, source: str = "The plant file") -> PlantFile:
    """`folder` is where the file's relative paths start."""
    raw = parse_toml(text, source)
    tables, problems = validate(raw, source)
    problems += _secrets(text)
    if tables is None or problems:
        sound = table(raw, "plant").get("endpoint") and not any(bears_on_link(each) for each in problems)
        raise PlantFileError(source, problems, wiring(raw, folder) if sound else None)
    return PlantFile.model_construct(text=text, folder=folder, **dict(tables))


def validate(raw: dict[str, Any], source: str) -> tuple[Tables | None, list[str]]:
    """Also strikes each wrong value from `raw`."""
    tables, problems = None, []
    try:
        tables = Tables.model_validate(raw)
    except ValidationError as invalid:
        details = invalid.errors(include_url=False)
        problems = [_describe(detail) for detail in details[:MAX_PROBLEMS]]
        if len(details) > MAX_PROBLEMS:
            raise PlantFileError(source, [*problems, "and more"]) from None
        for detail in details:
            _strike(raw, detail)
    return tables, list(dict.fromkeys([*problems, *conflicts(raw)]))


def bears_on_link(problem: str) -> bool:
    # A misspelt [plant.security] must not lead to a link without it.
    return problem.startswith(LINK_KEYS) or problem.endswith(("security?", "[plant.security]"))


def parse_toml(text: str, source: str) -> dict[str, Any]:
    if len(text) > MAX_CHARACTERS:
        raise PlantFileError(source, [f"it is longer than {MAX_CHARACTERS:,} characters"])
    if LONG_DOTTED_KEY.search(text):
        raise PlantFileError(source, ["it is nested too deeply"])
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise PlantFileError(source, ["it is nested too deeply"]) from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        raise PlantFileError(source, [f"it is not valid TOML: {error}{_hint(line)}"]) from None


def _hint(line: str) -> str:
    for pattern, hint in (
        ("[\u2018\u2019\u201c\u201d\u201e]", 'Use straight quotes (")'),
        ("[\u00a0\u200b\u202f\ufeff]", "The line holds a non-breaking or invisible space"),
        ("[\u2212\u2013]", "Use a plain hyphen as the minus sign"),
        (r"^\s*```", "Remove the Markdown fence around the text"),
        (r'"[^"]*\\', "Put text that holds a backslash in single quotes"),
        (r"=\s*-?\d+,\d", "Write decimals with a point"),
        (r"[=\[,]\s*-?\.\d", "Write a 0 before the decimal point"),
        (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case"),
        (r"=\s*[^\W\d]", "Put text in quotes"),
    ):
        if re.search(pattern, line[:1000]):
            return f". {hint}"
    return ""


def _secrets(text: str) -> Iterator[str]:
    """Comments go into the journal too, and an old endpoint is often kept in one."""
    for number, line in enumerate(text.split("\n"), start=1):
        if re.search(r"://[^\s/@:]{1,200}:[^\s@]{1,200}@", line.partition("#")[2]):
            yield f"line {number}: a comment holds a URL with a password, and the plant file goes into the journal"


def _describe(detail: ErrorDetails) -> str:
    """No message repeats a value unasked: a secret may have been typed where it does not belong."""
    path, kind = detail["loc"], detail["type"]
    if path[-1] in ("bool", "int") and path[:2] == ("backup", "plant") and len(path) == 4:
        return f"backup.plant.{path[2]}: expected a whole number, true or false"
    key = "".join(f", item {part + 1}" if isinstance(part, int) else f".{part[:80]}" for part in path)[1:]
    if kind == "extra_forbidden" and re.fullmatch("pass(word|wd|phrase)?|pwd|secret|token", str(path[-1]).lower()):
        return (
            f"{key}: the plant file goes into the journal, so it can hold no secret. "
            "Use password_env or password_file under [plant.security]"
        )
    if kind == "extra_forbidden":
        return f"{key}: unknown key. {_suggest(path)}"
    message = detail["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    return f"{key}: {EXPECTED.get(kind, message)}"


def _tables(model: type[Table], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Each table's path, with NAME where the user chooses, and its keys."""
    yield path, list(model.model_fields)
    for key, field in model.model_fields.items():
        arguments = get_args(field.annotation)
        for inner in (field.annotation, *arguments):
            if isinstance(inner, type) and issubclass(inner, Table):
                yield from _tables(inner, (*path, key, "NAME") if str in arguments else (*path, key))


def _suggest(path: tuple[int | str, ...]) -> str:
    *parent, word = map(str, path)
    here, elsewhere = [], []
    for place, keys in _tables(Tables):
        if len(place) == len(parent) and all(a in ("NAME", b) for a, b in zip(place, parent, strict=True)):
            here = keys
        elif word in keys:
            elsewhere.append(f"under [{'.'.join(place)}]" if place else "at the top of the file")
    return f"It belongs {' or '.join(elsewhere)}" if elsewhere else nearest(word, here)


def _strike(raw: dict[str, Any], detail: ErrorDetails) -> None:
    """Take a wrong value out of the way of the checks that span keys."""
    if detail["type"] == "missing":
        return
    holder, (key, *rest) = raw, map(str, detail["loc"])
    while rest and isinstance(holder.get(key), dict) and rest[0] in holder[key]:
        holder, key = holder[key], rest.pop(0)
    if detail["type"] == "extra_forbidden":
        del holder[key]
    else:
        holder[key] = None
