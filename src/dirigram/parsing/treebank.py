"""Training trees as arrays: a backbone, and the trees' derivations in small forests."""

from typing import NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.trees import Tree
from dirigram.parsing.backbone import Backbone, Rule, derive
from dirigram.parsing.forest import Forest
from dirigram.parsing.lexicon import spelled
from dirigram.tagging.forms import composed

TREES_PER_FOREST = 100  # a forest's vectors then stay in the cache


class Derivations(NamedTuple):
    backbone: Backbone
    forests: list[Forest]
    pairs: list[np.ndarray]  # for each forest, its leaves' numbers among the distinct (word, tag) pairs
    pair_word: list[str]
    pair_tag: np.ndarray  # sorted
    pair_count: np.ndarray
    rule_count: np.ndarray


def derivations(trees: list[Tree]) -> Derivations:
    """Deals the trees out in turn, so that every forest is a sample of the whole treebank."""
    if all(tree.is_tag for tree in trees):
        raise InputError("the treebank holds only single tagged words, and a grammar needs phrases")
    count = -(-len(trees) // TREES_PER_FOREST)
    groups = [trees[first::count] for first in range(count)]
    rules: dict[Rule, int] = {}
    rows = [derive(group, rules) for group in groups]
    backbone = Backbone(rules)
    forests = backbone.forests(rows, rules)

    tagged = [[(tag, composed(spelled(word))) for tree in group for word, tag in tree.pos()] for group in groups]
    number = {pair: place for place, pair in enumerate(sorted(set().union(*tagged)))}
    pairs = [np.array([number[pair] for pair in group]) for group in tagged]
    tag_number = {tag: place for place, tag in enumerate(backbone.tags)}
    return Derivations(
        backbone,
        forests,
        pairs,
        pair_word=[word for _, word in number],
        pair_tag=np.array([tag_number[tag] for tag, _ in number]),
        pair_count=np.bincount(np.concatenate(pairs)),
        rule_count=np.bincount(np.concatenate([forest.rule for forest in forests]), minlength=len(backbone.rules)),
    )
