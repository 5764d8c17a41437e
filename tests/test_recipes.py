"""The recipes of docs/architecture.md work as they are written."""

import re
from pathlib import Path

import numpy as np
import pytest
from probability_checks import assert_sums_to_one

import dirigram as dg
from dirigram.backoff.model import Backoff
from dirigram.lm.parts import Parts
from dirigram.smoothing.names import SMOOTHINGS
from dirigram.tables.table import Table


@pytest.fixture
def absolute(monkeypatch):
    page = (Path(__file__).parent.parent / "docs" / "architecture.md").read_text("utf-8")
    names = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    monkeypatch.setitem(SMOOTHINGS, "absolute", names["AbsoluteDiscounting"])


def test_a_new_smoothing_works_with_every_feature(absolute, sample_text, tmp_path):
    lm = dg.train(["a b", "a c", "a b"], 2, "absolute")
    assert lm.prob("b", "a") == pytest.approx((2 - 0.75 + 2 * 0.75 * lm.prob("b", bos=False)) / 3)
    dg.train(sample_text, 3, "absolute", classes=True, open_vocabulary=True, output=tmp_path / "model.dgm")
    lm = dg.load(tmp_path / "model.dgm").updated(["Mary sees a zebra ."])
    assert lm.info()["smoothing"] == "absolute"
    assert_sums_to_one(lm.closed, "Mary sees")
    low, high = lm.interval("John", "Mary sees")
    assert 0 < low < high < 1
    assert lm.evaluate(sample_text, adapt=True).perplexity < 30


class OnlyScores(Table):
    """A format that gives its three kernels and cannot list its n-grams."""

    def __init__(self, trie):
        self.kernels, self.trie = trie.kernels, trie
        super().__init__(trie.order, trie.vocabulary_size, trie._record[4:])

    sizes = property(lambda self: self.trie.sizes)

    def listed(self, purpose):
        raise dg.InputError(f"{purpose} needs a list")


def test_a_new_table_format_answers_every_query(sample_text):
    lm = dg.train(sample_text, 3)
    other = dg.LanguageModel(Parts(Backoff(lm.words, lm.tokenizer, OnlyScores(lm.parts.backoff.table))))
    assert other.score("Mary sees John .") == lm.score("Mary sees John .")
    assert other.evaluate(sample_text, adapt=True) == lm.evaluate(sample_text, adapt=True)
    np.testing.assert_allclose(other.distribution("Mary"), lm.distribution("Mary"), rtol=1e-5)
    assert [word for word, _ in other.predict("Mary")] == [word for word, _ in lm.predict("Mary")]
    assert other.sample(2, temperature=0) == lm.sample(2, temperature=0)
    with pytest.raises(dg.InputError, match="pruning needs a list"):
        other.pruned(order=2)
