"""Inside, outside and decoding on a packed forest whose symbols have subcategories.

Training and parsing share these kernels: a treebank is a forest in which every item has one edge.
"""

from typing import NamedTuple

import numpy as np

from dirigram.runtime.jit import inlined, kernel

NO_CHILD = -1
START = 0
STRIDE = 4  # the inside pass takes this many subcategories at once, so their number is a multiple of it
_NEGLIGIBLE = 1e-9  # a subcategory with less than this share of its item is dropped, which also keeps denormals out


class Forest(NamedTuple):
    """Items, parents before children. One without edges is a tag over a word. All arrays are int32."""

    symbol: np.ndarray
    position: np.ndarray  # of the item's first word
    first_edge: np.ndarray  # item i has the edges first_edge[i]:first_edge[i + 1]
    rule: np.ndarray
    child: np.ndarray  # [edge, side]; a unary edge has NO_CHILD on the left

    @property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.first_edge[1:] == self.first_edge[:-1])


class RuleWeights(NamedTuple):
    """A rule and its children's subcategories are drawn given the parent's subcategory x."""

    rule: np.ndarray  # float32 [rule, x]
    child: np.ndarray  # float32 [matrix, the child's subcategory, x]
    matrix: np.ndarray  # uint32 [rule, side]: rules may share a matrix


class Accumulators(NamedTuple):
    """What the outside pass adds up towards expected counts. Shaped like the weights."""

    rule: np.ndarray
    child: np.ndarray


_NOT_COUNTING = Accumulators(np.zeros((0, 0), np.float32), np.zeros((0, 0, 0), np.float32))


class Inside(NamedTuple):
    vector: np.ndarray  # [item, x], scaled to sum to 1
    log_scale: np.ndarray  # [item]
    message: np.ndarray  # [edge, side, x]: the scaled probability of that child's words
    factor: np.ndarray  # [edge]: turns the product of an edge's messages into the scale of its item


def inside(forest: Forest, weights: RuleWeights, words: np.ndarray) -> Inside:
    """`words[leaf, x]` is the probability of each leaf's word, in any scale that is the same for a position."""
    items, edges, size = len(forest.symbol), len(forest.rule), weights.rule.shape[1]
    vector = np.zeros((items, size), np.float32)
    vector[forest.leaves] = words
    result = Inside(vector, np.zeros(items), np.empty((edges, 2, size), np.float32), np.empty(edges, np.float32))
    _inside(forest, weights, result)
    return result


def outside(
    forest: Forest, weights: RuleWeights, below: Inside, counts: Accumulators = _NOT_COUNTING
) -> tuple[np.ndarray, np.ndarray]:
    """The posteriors of the edges and of the items' subcategories.

    What is added to `counts` must still be multiplied by the weights to give expected counts.
    """
    above = np.zeros_like(below.vector)
    above[forest.symbol == START] = 1
    posterior = np.zeros(len(forest.rule))
    _outside(forest, weights, below, above, posterior, counts, np.empty(above.shape[1], np.float32))
    return posterior, above * below.vector


@inlined
def _children_sum(forest: Forest, values: np.ndarray, edge: int) -> float:
    left = forest.child[edge, 0]
    return values[forest.child[edge, 1]] + (0.0 if left == NO_CHILD else values[left])


@kernel(fastmath={"reassoc", "contract"})
def _inside(forest: Forest, weights: RuleWeights, result: Inside) -> None:
    """The innermost loops run over the parent's subcategory, which is contiguous, so they are vectorised."""
    vector, log_scale, message, factor = result
    size, given = vector.shape[1], weights.child
    for item in range(len(forest.symbol) - 1, -1, -1):
        first, last = forest.first_edge[item], forest.first_edge[item + 1]
        largest = 0.0 if first == last else -1e30
        for edge in range(first, last):
            largest = max(largest, _children_sum(forest, log_scale, edge))
        for edge in range(first, last):
            rule = forest.rule[edge]
            for side in range(2):
                child, matrix = forest.child[edge, side], weights.matrix[rule, side]
                for x in range(size):
                    message[edge, side, x] = child == NO_CHILD
                if child != NO_CHILD:
                    for y in range(0, size, STRIDE):
                        a, b, c, d = vector[child, y], vector[child, y + 1], vector[child, y + 2], vector[child, y + 3]
                        for x in range(size):
                            pair = a * given[matrix, y, x] + b * given[matrix, y + 1, x]
                            message[edge, side, x] += pair + c * given[matrix, y + 2, x] + d * given[matrix, y + 3, x]
            scale = np.float32(np.exp(_children_sum(forest, log_scale, edge) - largest))
            factor[edge] = scale
            for x in range(size):
                vector[item, x] += scale * weights.rule[rule, x] * message[edge, 0, x] * message[edge, 1, x]
        total = np.float32(0)
        for x in range(size):
            total += vector[item, x]
        inverse = np.float32(1 / total if total > 1e-35 else 0)
        log_scale[item] = largest + np.log(np.float64(total)) if inverse else -1e30
        for x in range(size):
            share = vector[item, x] * inverse
            vector[item, x] = share if share > _NEGLIGIBLE else 0
        for edge in range(first, last):
            factor[edge] *= inverse


@kernel(fastmath={"reassoc", "contract"})
def _outside(
    forest: Forest,
    weights: RuleWeights,
    below: Inside,
    above: np.ndarray,
    posterior: np.ndarray,
    counts: Accumulators,
    passed: np.ndarray,
) -> None:
    """`above` is scaled so that above * vector is a posterior, and so needs no scale of its own."""
    vector, _, message, factor = below
    size = vector.shape[1]
    counting = len(counts.rule) > 0
    for item in range(len(forest.symbol)):
        for x in range(size):
            if above[item, x] * vector[item, x] < _NEGLIGIBLE:
                above[item, x] = 0
        for edge in range(forest.first_edge[item], forest.first_edge[item + 1]):
            rule, scale = forest.rule[edge], factor[edge]
            total = np.float32(0)
            for x in range(size):
                passed[x] = scale * above[item, x] * message[edge, 0, x] * message[edge, 1, x]
                total += passed[x] * weights.rule[rule, x]
            posterior[edge] = total
            if total < _NEGLIGIBLE:
                continue
            if counting:
                for x in range(size):
                    counts.rule[rule, x] += passed[x]
            for side in range(2):
                child, matrix = forest.child[edge, side], weights.matrix[rule, side]
                if child == NO_CHILD:
                    continue
                for x in range(size):
                    passed[x] = scale * above[item, x] * weights.rule[rule, x] * message[edge, 1 - side, x]
                for y in range(size):
                    share = vector[child, y]
                    if share > 0:
                        total = np.float32(0)
                        for x in range(size):
                            total += passed[x] * weights.child[matrix, y, x]
                        above[child, y] += total
                        if counting:
                            for x in range(size):
                                counts.child[matrix, y, x] += share * passed[x]


def best_edges(forest: Forest, score: np.ndarray) -> np.ndarray:
    """Each item's edge in the subtree with the largest sum of edge scores (CKY); -1 for a leaf."""
    choice = np.full(len(forest.symbol), -1, np.int32)
    _best_edges(forest, score, np.zeros(len(choice)), choice)
    return choice


@kernel
def _best_edges(forest: Forest, score: np.ndarray, best: np.ndarray, choice: np.ndarray) -> None:
    for item in range(len(choice) - 1, -1, -1):
        for edge in range(forest.first_edge[item], forest.first_edge[item + 1]):
            total = score[edge] + _children_sum(forest, best, edge)
            if choice[item] < 0 or total > best[item]:
                best[item], choice[item] = total, edge


def pruned(forest: Forest, posterior: np.ndarray, threshold: float) -> tuple[Forest, np.ndarray]:
    """The forest of the likely edges, and which edges those are. Every item that stays keeps its best edge."""
    items, edges = np.zeros(len(forest.symbol), np.bool_), np.zeros(len(forest.rule), np.bool_)
    _mark(forest, posterior, threshold, items, edges)
    number = np.append(np.cumsum(items) - 1, NO_CHILD).astype(np.int32)
    first_edge = np.append(0, np.cumsum(edges))[forest.first_edge[np.append(items, True)]].astype(np.int32)
    child = number[forest.child[edges]]
    return Forest(forest.symbol[items], forest.position[items], first_edge, forest.rule[edges], child), edges


@kernel
def _mark(forest: Forest, posterior: np.ndarray, threshold: float, items: np.ndarray, edges: np.ndarray) -> None:
    items[0] = True
    for item in range(len(items)):
        if items[item]:
            best = 0.0
            for edge in range(forest.first_edge[item], forest.first_edge[item + 1]):
                best = max(best, posterior[edge])
            for edge in range(forest.first_edge[item], forest.first_edge[item + 1]):
                if posterior[edge] >= min(best, threshold):
                    edges[edge] = True
                    for side in range(2):
                        if forest.child[edge, side] != NO_CHILD:
                            items[forest.child[edge, side]] = True
