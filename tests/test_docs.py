"""Every example in the README and the docs runs and prints what the page shows, and every link leads somewhere.

A `python` block prints the `text` block after it, if there is one. A `pycon` block is a doctest. In a `console` block,
each line that starts with `$ ` is run by the shell, and the lines after it are its standard output. `...` in an output
stands for any text.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path
from pydoc_data.topics import topics

import pytest

import dirigram as dg

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(
    r"(?<!<!-- not run -->\n)^```(python|pycon|console)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL
)
LENIENCE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
MANUAL_AS_SHOWN = zlib.crc32("".join(sorted(topics.values())).encode()) == 366737590  # that of Python 3.11.7


def name(page):
    return page.name


def run_session(source, names, page):
    session = doctest.DocTestParser().get_doctest(source, {}, page.name, str(page), 0)
    session.globs = names
    assert doctest.DocTestRunner(optionflags=LENIENCE).run(session, clear_globs=False).failed == 0


def run_commands(source):
    if sys.platform == "win32":
        pytest.skip("the commands are for a POSIX shell")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", source, re.MULTILINE):
        result = subprocess.run(command, shell=True, env=environment, capture_output=True, encoding="utf-8")
        assert result.returncode == 0, result.stderr
        assert doctest.OutputChecker().check_output(shown, result.stdout, LENIENCE), f"{command}\n{result.stdout}"


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text, names = page.read_text("utf-8"), {"__name__": __name__}
    for example in EXAMPLE.finditer(text):
        if "manual.py" in example[2] and not MANUAL_AS_SHOWN:  # from here on, examples only have to run
            monkeypatch.setattr(doctest.OutputChecker, "check_output", lambda *_: True)
        source = "\n" * text.count("\n", 0, example.start(2)) + example[2]  # so that a failure gives the page's line
        if example[1] == "python":
            capsys.readouterr()
            exec(compile(source, str(page), "exec"), names)
            printed = capsys.readouterr().out
            assert doctest.OutputChecker().check_output(example[3] or "...", printed, LENIENCE), printed
        elif example[1] == "pycon":
            run_session(source, names, page)
        else:
            run_commands(source)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in dg.__all__ if not re.search(rf"^::: dirigram\.{name}$", reference, re.M)] == []
