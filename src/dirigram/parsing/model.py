"""Everything a parser has learned: its parts, and their form in a model file."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dirigram.ngram.table import frozen
from dirigram.parsing.backbone import Backbone, Rule
from dirigram.parsing.contexts import Context
from dirigram.parsing.forest import STRIDE, Weights
from dirigram.parsing.lexicon import Lexicon


class Grammar(NamedTuple):
    weights: Weights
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
            "kind": "parser",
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
        Grammar(Weights(part["rule"], part["child"], part["matrix"]), part["tilt"]) for part in tree["grammars"]
    ]
    lexicon = Lexicon.from_tree(tree["lexicon"])
    return checked(Model(backbone, lexicon, tree["plain"], contexts, tree["occurrences"], grammars))


def checked(model: Model) -> Model:
    """The model with read-only arrays, once it is sure that no kernel can index outside them."""
    backbone, rules = model.backbone, len(model.backbone.rules)
    left, right = backbone.child.T
    sound = (
        model.plain.shape == (rules,)
        and np.all((model.plain > 0) & (model.plain < 1.001))
        and np.all((left >= 0) | (right > backbone.parent))
        and right.min() > 0
        and backbone.parent[0] == 0
        and model.lexicon.emissions.tag_count == len(backbone.tags)
        and len(model.contexts) == len(backbone.symbols)
        and model.occurrences.shape == (len(backbone.symbols), model.grammars[0].tilt.shape[1])
    )
    for (rule, child, matrix), tilt in model.grammars:
        size = tilt.shape[1]
        shapes = (rules, size), (size, size), (rules, 2), (len(model.lexicon.row_tag), size)
        sound &= (rule.shape, child.shape[1:], matrix.shape, tilt.shape) == shapes and size % STRIDE == 0 < size
        sound &= matrix.dtype == np.uint32 and matrix.max() < len(child)
        sound &= rule.dtype == child.dtype == tilt.dtype == np.float32
    if not sound:
        raise ValueError("the parts of its grammar do not fit together")
    return model._replace(grammars=[Grammar(Weights(*map(frozen, weights)), tilt) for weights, tilt in model.grammars])
