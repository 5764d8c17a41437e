"""Subcategories that can be read off the tree: a node's grandparent and the child before the next one."""

from collections import Counter, defaultdict

import numpy as np

from dirigram.formats.trees import Tree
from dirigram.parsing.backbone import PART, Backbone, is_node
from dirigram.parsing.forest import NO_CHILD, START, STRIDE, RuleWeights
from dirigram.parsing.latent import ExpectedCounts, expected_counts
from dirigram.parsing.treebank import Derivations

MAX_CONTEXTS = 32

Context = tuple[str, str]  # grandparent and sibling of the children to come; "" where there is none or it is rare
PLAIN: Context = ("", "")


def frequent_contexts(trees: list[Tree], backbone: Backbone) -> list[list[Context]]:
    """Each symbol's subcategories: the plain context, then its most frequent ones."""
    counts: defaultdict[tuple[bool, str], Counter[Context]] = defaultdict(Counter)
    local = Counter(
        (above, node.label, () if node.is_tag else tuple(child.label for child in node.children[:-2]))
        for tree in trees
        for above, nodes in [("", (tree,)), *((top.label, top.children) for top in tree.subtrees() if not top.is_tag)]
        for node in nodes
    )
    for (above, label, siblings), count in local.items():
        counts[False, label][above, ""] += count
        for sibling in siblings:
            counts[True, label]["", sibling] += count
            counts[True, label][above, sibling] += count if above else 0
    for counter in counts.values():
        del counter[PLAIN]
    return [
        [PLAIN, *(context for context, _ in counts[kind == PART, label].most_common(MAX_CONTEXTS - 1))]
        for kind, label in backbone.symbols
    ]


def nearest(contexts: list[Context], grandparent: str, sibling: str) -> int:
    """The subcategory that keeps as much of this context as is listed."""
    return next(contexts.index(kept) for kept in [(grandparent, sibling), ("", sibling), PLAIN] if kept in contexts)


def context_weights(backbone: Backbone, contexts: list[list[Context]], rule: np.ndarray) -> RuleWeights:
    """Rule weights, with children whose subcategories follow for certain from the parent's and the rule."""
    size = rule.shape[1]
    following = np.zeros((len(backbone.rules), 2, size), np.intp)
    for number, (parent, left, right) in enumerate(backbone.rules):
        for side, child in enumerate(backbone.child[number].tolist()):
            if child != NO_CHILD and is_node((left, right)[side][0]):
                following[number, side] = nearest(contexts[child], parent[1], "")
        if right[0] == PART:
            listed = contexts[backbone.child[number, 1]]
            for x, (grandparent, _) in enumerate(contexts[backbone.parent[number]]):
                following[number, 1, x] = nearest(listed, grandparent, left[1])
    distinct, matrix = np.unique(following.reshape(-1, size), axis=0, return_inverse=True)
    child_weight = (distinct[:, None, :] == np.arange(size)[:, None]).astype(np.float32)
    return RuleWeights(rule, child_weight, matrix.reshape(-1, 2).astype(np.uint32))


def context_counts(data: Derivations, contexts: list[list[Context]]) -> tuple[ExpectedCounts, RuleWeights]:
    """The counts in each context, by an E step in which nothing is hidden, and the weights that made it so."""
    size = -(-max(map(len, contexts)) // STRIDE) * STRIDE
    rule = np.ones((len(data.backbone.rules), size), np.float32)
    rule[data.backbone.rules_of(START), 1:] = 0
    weights = context_weights(data.backbone, contexts, rule)
    return expected_counts(data, weights, np.ones((len(data.pair_tag), size), np.float32)), weights
