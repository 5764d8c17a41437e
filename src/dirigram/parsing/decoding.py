"""One sentence, coarse to fine: the plain grammar's forest, the grammars' posteriors on it, and the best tree."""

from collections.abc import Sequence

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.trees import Tree
from dirigram.parsing.chart import MAX_EDGES, filled_chart, likely_forest, plain_rules
from dirigram.parsing.forest import NO_CHILD, START, Forest, best_edges, inside, outside, pruned
from dirigram.parsing.model import Grammar, Model

MAX_LENGTH = 250
FLAT = "FLAT"
_SCORING_THRESHOLD = 1e-7
_SECOND_PRUNING = 10  # the first grammar's posteriors are sharper than the plain one's, and prune harder
_SMALLEST_POSTERIOR = 1e-12  # no one grammar may veto an edge
_TAG_PRUNING = 0.1  # times the threshold
_SMALLEST_TAG = 1e-30  # relative to the word's best tag; float32 still holds it


class Decoder:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._plain = plain_rules(model.backbone, model.plain)

    def parse(self, sentences: Sequence[Sequence[str]], threshold: float) -> list[Tree]:
        forms = list(map(self._model.lexicon.forms, sentences))
        logp = self._model.lexicon.emissions.logprob([form for sentence in forms for form in sentence])
        parts = np.split(logp, np.cumsum([len(words) for words in sentences[:-1]], dtype=int))
        return [self._parse(*sentence, threshold) for sentence in zip(sentences, forms, parts, strict=True)]

    def log_probability(self, words: Sequence[str], grammars: Sequence[Grammar], threshold: float | None) -> float:
        """The natural logarithm of the sentence's mean probability under the grammars, over the forest's trees."""
        _check_length(words)
        forms = self._model.lexicon.forms(words)
        logp = self._model.lexicon.emissions.logprob(forms)
        least = _SCORING_THRESHOLD if threshold is None else threshold
        tags = _relative(logp, least)
        forest, _ = self._forest(tags, least, may_rise=threshold is None)
        rows, scale = self._leaves(forest, forms, tags)
        totals = [inside(forest, weights, tilt[rows] * scale).log_scale[0] for weights, tilt in grammars]
        return float(np.logaddexp.reduce(totals) - np.log(len(totals)) + logp.max(axis=1).sum(dtype=float))

    def _parse(self, words: Sequence[str], forms: list[str], logp: np.ndarray, threshold: float) -> Tree:
        """The tree with the largest product of edge posteriors over all grammars (Petrov 2010)."""
        if len(words) > MAX_LENGTH and threshold:
            return self._flat(words, logp)
        _check_length(words)
        tags = _relative(logp, threshold)
        forest, threshold = self._forest(tags, threshold, may_rise=threshold > 0)
        score = np.zeros(len(forest.rule))
        rows, scale = self._leaves(forest, forms, tags)
        for number, (weights, tilt) in enumerate(reversed(self._model.grammars)):
            posterior, _ = outside(forest, weights, inside(forest, weights, tilt[rows] * scale))
            score += np.log(posterior + _SMALLEST_POSTERIOR)
            if number == 0 and threshold and posterior.any():
                forest, kept = pruned(forest, posterior, _SECOND_PRUNING * threshold)
                score, (rows, scale) = score[kept], self._leaves(forest, forms, tags)
        return self._tree(forest, best_edges(forest, score), words)

    def _forest(self, tags: np.ndarray, threshold: float, may_rise: bool) -> tuple[Forest, float]:
        """The forest at this threshold or, if that is too large, at a higher one; and the threshold."""
        chart = filled_chart(self._plain, tags)
        while (forest := likely_forest(self._plain, chart, threshold)) is None:
            if not may_rise:
                raise InputError(
                    f"a sentence of {len(tags)} words has over {MAX_EDGES:,} edges at threshold={threshold}; "
                    "raise the threshold, or leave it out"
                )
            threshold = max(10 * threshold, 1e-7)
        return forest, threshold

    def _leaves(self, forest: Forest, forms: list[str], tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each leaf's row of the lexicon, and a column of its word's relative probability under its tag."""
        leaves = forest.leaves
        position, tag = forest.position[leaves], forest.symbol[leaves] - self._model.backbone.first_tag
        return self._model.lexicon.rows(forms, position, tag), tags[position, tag, None]

    def _tree(self, forest: Forest, choice: np.ndarray, words: Sequence[str]) -> Tree:
        backbone, pending = self._model.backbone, [0]
        steps: list[int | Tree] = []
        while pending:
            item = pending.pop()
            if (edge := choice[item]) < 0:
                steps.append(Tree(backbone.symbols[forest.symbol[item]][1], (words[forest.position[item]],)))
            else:
                steps.append(int(forest.rule[edge]))
                left, right = forest.child[edge].tolist()
                pending += [right] if left == NO_CHILD else [right, left]
        return backbone.tree(steps)

    def _flat(self, words: Sequence[str], logp: np.ndarray) -> Tree:
        """The commonest root over a FLAT node, with each word's most probable tag out of context."""
        backbone, model = self._model.backbone, self._model
        as_child = backbone.child >= backbone.first_tag
        rule_count = model.plain * model.occurrences.sum(axis=1)[backbone.parent]
        tag_count = np.bincount(backbone.child[as_child] - backbone.first_tag, rule_count[as_child.nonzero()[0]])
        tags = (logp + np.log1p(tag_count)).argmax(axis=1)
        tagged = tuple(Tree(backbone.tags[tag], (word,)) for tag, word in zip(tags, words, strict=True))
        root = backbone.rules[model.plain[backbone.rules_of(START)].argmax()].right[1]
        return Tree(root, (Tree(FLAT, tagged),))


def _check_length(words: Sequence[str]) -> None:
    if len(words) > MAX_LENGTH:
        raise InputError(f"the sentence has {len(words)} words, and the limit is {MAX_LENGTH}")


def _relative(logp: np.ndarray, threshold: float) -> np.ndarray:
    """Each word's probability under each tag, over that under its best tag; 0 for the tags that are far behind."""
    tags = np.exp(logp - logp.max(axis=1, keepdims=True), dtype=float)
    return tags * (tags > max(threshold * _TAG_PRUNING, _SMALLEST_TAG))
