"""Labelled bracket scores, by the conventions of evalb with Collins's parameters."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from dirigram.errors import InputError
from dirigram.formats.trees import ROOT, Tree

PUNCTUATION = frozenset([",", ":", ".", "``", "''"])
UNSCORED = frozenset([ROOT, "TOP"])
SAME_AS = {"PRT": "ADVP"}


@dataclass(frozen=True)
class BracketScores:
    """Fractions over all scored sentences. `skipped` counts those left out for their length."""

    precision: float
    recall: float
    f1: float
    exact_match: float
    tag_accuracy: float
    sentences: int
    skipped: int = 0


def brackets(tree: Tree, counted: list[bool]) -> Counter[tuple[str, int, int]]:
    """How often each (label, start, end) occurs. Positions run over the counted words only."""
    offsets = [0]
    for is_counted in counted:
        offsets.append(offsets[-1] + is_counted)
    found: Counter[tuple[str, int, int]] = Counter()
    positions = count()

    def span(node: Tree, parts: list[tuple[int, int]]) -> tuple[int, int]:
        if not parts:
            position = next(positions)
            return offsets[position], offsets[position + 1]
        start, end = parts[0][0], parts[-1][1]
        if start < end and node.label not in UNSCORED:
            found[SAME_AS.get(node.label, node.label), start, end] += 1
        return start, end

    tree.fold(span)
    return found


def score_brackets(gold: Iterable[Tree], parsed: Iterable[Tree], skipped: int = 0) -> BracketScores:
    """Compare trees that have no function tags or traces.

    The gold tags say what is punctuation, so a sentence with mistagged punctuation is scored, where evalb drops it.
    """
    matched = wanted = proposed = exact = right_tags = words = sentences = 0
    for sentences, (gold_tree, tree) in enumerate(zip(gold, parsed, strict=True), 1):
        gold_words, tagged = gold_tree.pos(), tree.pos()
        if len(gold_words) != len(tagged):
            raise InputError(f"sentence {sentences} has {len(tagged)} words, but its gold tree has {len(gold_words)}")
        counted = [tag not in PUNCTUATION for _, tag in gold_words]
        expected, found = brackets(gold_tree, counted), brackets(tree, counted)
        matched += (expected & found).total()
        wanted += expected.total()
        proposed += found.total()
        exact += expected == found
        words += sum(counted)
        right_tags += sum(keep and a[1] == b[1] for keep, a, b in zip(counted, gold_words, tagged, strict=True))
    return BracketScores(
        precision=matched / max(proposed, 1),
        recall=matched / max(wanted, 1),
        f1=2 * matched / max(proposed + wanted, 1),
        exact_match=exact / max(sentences, 1),
        tag_accuracy=right_tags / max(words, 1),
        sentences=sentences,
        skipped=skipped,
    )
