"""What a model learns is not fooled by text that it has seen. `benchmarks/safety.py` tries real corpora."""

import pytest
from hazards import FAMILIES, Source
from made_up import Language

LINES = 800


@pytest.fixture(scope="module")
def source():
    ours, foreign = Language(0), Language(1, words=600)
    return Source(*map(ours.lines, (LINES, LINES, 400, 600)), *map(foreign.lines, (LINES, 400)))


@pytest.mark.filterwarnings("ignore:most of the text to tune on")
@pytest.mark.parametrize("family", FAMILIES)
def test_every_promise_holds(family, source):
    results = list(FAMILIES[family](source))
    assert results
    assert [f"{each.case}: {each.promise.text}, {each.excess:+.1%}" for each in results if not each.holds] == []
