import sys

import pytest

from gateway.service.judging.fingerprint import fingerprint

SOURCES = {
    "__init__": "",
    "root": "from parts.numbers import USED\nfrom parts import near\n",
    "near": 'def act():\n    """Acts."""\n    from .far import deep  # only now\n',
    "far": "def deep():\n    return 1\n",
    "numbers": "USED = 1\nOTHER = 2\n",
    "unrelated": "X = 1\n",
}


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("return 1", "return 2", True),
        ("USED = 1", "USED = 3", True),
        ("OTHER = 2", "OTHER = 3", False),
        ("X = 1", "X = 2", False),
        ("Acts.", "Does it.", False),
        ("only now", "late", False),
    ],
)
def test_a_fingerprint_follows_what_a_module_runs_and_nothing_else(tmp_path, monkeypatch, old, new, matters):
    found = set()
    for version, text in enumerate((old, new)):
        package = tmp_path / str(version) / "parts"
        package.mkdir(parents=True)
        for name, source in SOURCES.items():
            (package / f"{name}.py").write_text(source.replace(old, text))
        monkeypatch.syspath_prepend(package.parent)
        found.add(fingerprint("parts.root", "parts"))
        for name in [name for name in sys.modules if name.partition(".")[0] == "parts"]:
            del sys.modules[name]
    assert len(found) == 1 + matters
