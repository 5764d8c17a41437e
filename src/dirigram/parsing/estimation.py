"""From counts to a grammar's probabilities. Every table here is a set of weighted events handed to the engine."""

import numpy as np

from dirigram.parsing.backbone import Backbone
from dirigram.parsing.contexts import Context
from dirigram.parsing.forest import START, RuleWeights
from dirigram.parsing.latent import ExpectedCounts
from dirigram.parsing.lexicon import Lexicon
from dirigram.parsing.model import Grammar
from dirigram.tagging.conditionals import FIRST_ID, dirichlet

_CHILD_CONCENTRATION = 0.3
_WORD_CONCENTRATION = 3.0
_SMALLEST_COUNT = 1e-3  # smaller expected counts are left out, which makes the events ten times fewer


def _posterior(contexts: np.ndarray, counts: np.ndarray, base: np.ndarray, concentration: float) -> np.ndarray:
    """P(outcome | context) as [context, outcome], like `counts`. A context backs off by dropping its first column."""
    size = FIRST_ID + max(len(base), int(contexts.max(initial=0)) + 1)
    rows = np.empty((*counts.shape, contexts.shape[1] + 1), np.uint32)
    rows[:, :, :-1], rows[:, :, -1] = contexts[:, None] + FIRST_ID, np.arange(len(base)) + FIRST_ID
    seen, prior_mean = counts > _SMALLEST_COUNT, np.zeros(size)
    if not seen.any():
        return np.tile(base, (len(counts), 1))
    prior_mean[FIRST_ID : FIRST_ID + len(base)] = base
    table = dirichlet(rows[seen], counts[seen], concentration, prior_mean)
    return 10 ** table.conditional(rows.reshape(counts.size, -1)).reshape(counts.shape)


def rule_probabilities(
    backbone: Backbone, counts: np.ndarray, concentration: float, contexts: list[list[Context]] | None = None
) -> np.ndarray:
    """P(rule | parent, x) as [rule, x]. Each parent has its own prior, whose mean is spread over its escape rules.

    A subcategory backs off to the parent alone; one of `contexts` first forgets the grandparent, then the sibling.
    """
    size = counts.shape[1]
    result = np.zeros(counts.shape)
    for symbol in range(backbone.first_tag):
        rules = backbone.rules_of(symbol)
        columns = np.arange(size)[:, None] if size > 1 else np.zeros((1, 0), int)
        if contexts:
            listed = np.array(contexts[symbol] + contexts[symbol][:1] * (size - len(contexts[symbol])))
            columns = np.unique(listed, return_inverse=True)[1].reshape(size, 2)
            columns = columns if (listed[:, 1] != "").any() else columns[:, :1]
        prior = backbone.is_escape[rules] | (symbol == START)
        result[rules] = _posterior(columns, counts[rules].T, prior / prior.sum(), concentration).T
    result[backbone.rules_of(START), 1:] = 0
    return result


def word_tilt(lexicon: Lexicon, pair_counts: np.ndarray) -> np.ndarray:
    rows, size = len(lexicon.row_tag), pair_counts.shape[1]
    counts = np.pad(pair_counts, [(0, rows - len(pair_counts)), (0, 0)])
    contexts = np.column_stack([np.arange(rows), lexicon.row_tag])
    return lexicon.tilt(_posterior(contexts, counts, np.full(size, 1 / size), _WORD_CONCENTRATION))


def latent_grammar(backbone: Backbone, lexicon: Lexicon, counts: ExpectedCounts, concentration: float) -> Grammar:
    """A child's subcategory backs off from (parent's subcategory, rule) to the rule and to the child's symbol."""
    matrices, size, _ = counts.child.shape
    symbol = np.zeros(matrices, int)
    symbol[counts.matrix] = backbone.child + 1
    contexts = np.column_stack(
        [np.tile(np.arange(size), matrices), np.arange(matrices).repeat(size), symbol.repeat(size)]
    )
    by_parent = counts.child.transpose(0, 2, 1).reshape(-1, size)
    child = _posterior(contexts, by_parent, np.full(size, 1 / size), _CHILD_CONCENTRATION)
    weights = RuleWeights(
        rule_probabilities(backbone, counts.rule, concentration).astype(np.float32),
        np.ascontiguousarray(child.reshape(counts.child.shape).transpose(0, 2, 1), np.float32),
        counts.matrix,
    )
    return Grammar(weights, word_tilt(lexicon, counts.pair))
