"""Every public name has a docstring that names its parameters, and every example in one holds."""

import doctest
import inspect
import re

import pytest

import dirigram as dg
from dirigram import kenlm, plot
from dirigram.lm.adaptation import Adapter

_FOR_FILES = {"to_tree", "from_tree"}


def public():
    owners = [*(getattr(dg, name) for name in dg.__all__), Adapter, kenlm.Model]
    owners += [each for each in vars(plot).values() if inspect.isfunction(each) and each.__module__ == plot.__name__]
    for owner in (each for each in owners if each.__name__[0] != "_"):
        yield owner.__name__, owner
        for name, member in inspect.getmembers(owner, callable) if inspect.isclass(owner) else ():
            if (
                name[0] != "_"
                and name not in _FOR_FILES
                and (getattr(member, "__module__", "") or "")[:8] == "dirigram"
            ):
                yield f"{owner.__name__}.{name}", member


PUBLIC = dict(public())


def test_each_docstring_names_every_parameter():
    faults = {}
    for name, thing in PUBLIC.items():
        parameters = inspect.signature(thing).parameters if not inspect.isclass(thing) else ()
        words = re.findall(r"\w+", inspect.getdoc(thing) or "")
        if missing := [each for each in parameters if each not in ("self", *words)] if words else ["a docstring"]:
            faults[name] = missing
    assert faults == {}


@pytest.mark.parametrize("name", [name for name, thing in PUBLIC.items() if ">>>" in (thing.__doc__ or "")])
def test_examples_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    session = doctest.DocTestParser().get_doctest(
        inspect.getdoc(PUBLIC[name]), dict(vars(inspect.getmodule(PUBLIC[name]))), name, name, 0
    )
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed == 0
