import random

import pytest

from dirigram.errors import InputError
from dirigram.formats.trees import Tree
from dirigram.parsing.scoring import score_brackets


def scores(gold, parsed):
    return score_brackets([Tree.fromstring(gold)], [Tree.fromstring(parsed)])


def test_conventions():
    gold = "(ROOT (S (NP (NP (N a))) (VP (V b) (PRT (RP c))) (X (, ,)) (. .)))"
    parsed = "(TOP (S (NP (N a)) (VP (N b) (ADVP (RP c)) (N ,) (. .))))"
    result = scores(gold, parsed)  # only the second NP is missed: X and the stop cover no counted word
    assert (result.precision, result.recall, result.f1) == (4 / 4, 4 / 5, 8 / 9)
    assert (result.tag_accuracy, result.exact_match) == (2 / 3, 0)


def test_different_words_are_refused():
    with pytest.raises(InputError, match="sentence 1 has 1 words"):
        scores("(S (N a) (N b))", "(S (N a))")


def test_against_pyevalb():
    """PYEVALB deletes nothing and counts a repeated bracket once, so these trees have neither case."""
    scorer, reader = pytest.importorskip("PYEVALB.scorer"), pytest.importorskip("PYEVALB.parser")
    draw = random.Random(0)

    def tree(start, end):
        if end - start == 1:
            return f"(N w{start})"
        cuts = sorted({start, end, *draw.choices(range(start + 1, end), k=2)})
        return f"({draw.choice('AB')} {' '.join(map(tree, cuts, cuts[1:]))})"

    for length in range(4, 40):
        gold, parsed = (f"(S {tree(0, length)} (N end))" for _ in range(2))
        theirs = scorer.Scorer().score_trees(*map(reader.create_from_bracket_string, (gold, parsed)))
        ours = scores(gold, parsed)
        assert (ours.precision, ours.recall) == pytest.approx((theirs.prec, theirs.recall))
