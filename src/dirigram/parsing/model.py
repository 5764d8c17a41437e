"""Everything a parser has learned: its parts, and their form in a model file."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dirigram.parsing.backbone import Backbone, Rule, is_node
from dirigram.parsing.contexts import PLAIN, Context
from dirigram.parsing.forest import NO_CHILD, START, STRIDE, RuleWeights
from dirigram.parsing.lexicon import Lexicon
from dirigram.tagging.conditionals import frozen


class Grammar(NamedTuple):
    weights: RuleWeights
    tilt: np.ndarray  # float32 [row of the lexicon, x]: P(word | tag, x) / P(word | tag)


class Model(NamedTuple):
    backbone: Backbone
    lexicon: Lexicon
    plain: np.ndarray  # P(rule | parent)
    contexts: list[list[Context]]
    occurrences: np.ndarray  # [symbol, context]: how often it is a parent in the training trees
    grammars: list[Grammar]  # that of the contexts, then the latent ones

    def to_tree(self) -> dict[str, Any]:
        return {
            "rules": self.backbone.seen,
            "lexicon": self.lexicon.to_tree(),
            "plain": self.plain,
            "contexts": self.contexts,
            "occurrences": self.occurrences,
            "grammars": [{**weights._asdict(), "tilt": tilt} for weights, tilt in self.grammars],
        }


def model_from_tree(tree: dict[str, Any]) -> Model:
    backbone = Backbone(Rule(*((int(kind), str(label)) for kind, label in rule)) for rule in tree["rules"])
    contexts = [[(grandparent, sibling) for grandparent, sibling in listed] for listed in tree["contexts"]]
    grammars = [
        Grammar(RuleWeights(part["rule"], part["child"], part["matrix"]), part["tilt"]) for part in tree["grammars"]
    ]
    lexicon = Lexicon.from_tree(tree["lexicon"])
    return checked(Model(backbone, lexicon, tree["plain"], contexts, tree["occurrences"], grammars))


def checked(model: Model) -> Model:
    """The model with read-only arrays, once it is sure that no kernel can index outside them and no search runs on."""
    if not (_shapes_fit(model) and _numbers_fit(model)):
        raise ValueError("the parts of its grammar do not fit together")
    return model._replace(
        grammars=[Grammar(RuleWeights(*map(frozen, weights)), tilt) for weights, tilt in model.grammars]
    )


def _shapes_fit(model: Model) -> bool:
    backbone, rules = model.backbone, len(model.backbone.rules)
    left, right = backbone.child.T
    roots, width = backbone.rules[backbone.rules_of(START)], model.grammars[0].tilt.shape[1]
    sound = (
        model.plain.shape == (rules,)
        and np.all((left >= 0) | (right > backbone.parent))
        and right.min() > 0
        and np.array_equal(np.unique(backbone.parent), np.arange(backbone.first_tag))
        and all(rule.left[0] == NO_CHILD and is_node(rule.right[0]) for rule in roots)
        and model.lexicon.emissions.tag_count == len(backbone.tags)
        and len(model.contexts) == len(backbone.symbols)
        and all(listed[0] == PLAIN and len(listed) <= width for listed in model.contexts)
        and model.occurrences.shape == (len(backbone.symbols), width)
    )
    for (rule, child, matrix), tilt in model.grammars:
        size = tilt.shape[1]
        shapes = (rules, size), (size, size), (rules, 2), (len(model.lexicon.row_tag), size)
        sound &= (rule.shape, child.shape[1:], matrix.shape, tilt.shape) == shapes and size % STRIDE == 0 < size
        sound &= matrix.dtype == np.uint32 and matrix.max() < len(child)
        sound &= rule.dtype == child.dtype == tilt.dtype == np.float32
    return bool(sound)


def _numbers_fit(model: Model) -> bool:
    """Whether every table holds probabilities that sum to 1."""
    first_rules = model.backbone.first_rule[: model.backbone.first_tag]
    if not (_within(model.plain, 1e-30, 1.001) and _within(model.occurrences, 0, 1e18)):
        return False
    sums = [np.add.reduceat(model.plain, first_rules)]
    for (rule, child, _), tilt in model.grammars:
        if not (_within(rule, 0, 1.001) and _within(child, 0, 1.001) and _within(tilt, 1e-30, 1e20)):
            return False
        by_parent = np.add.reduceat(rule, first_rules)
        sums += [by_parent[START, :1], by_parent[START + 1 :], child.sum(axis=1)]
    return all(_within(values, 0.99, 1.01) for values in sums)


def _within(values: np.ndarray, lowest: float, highest: float) -> bool:
    return lowest <= float(values.min()) and float(values.max()) <= highest
