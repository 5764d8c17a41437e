"""The first pass: inside probabilities under the plain grammar, then the forest of the likely edges."""

from typing import NamedTuple

import numpy as np

from dirigram.jit import kernel
from dirigram.parsing.backbone import Backbone
from dirigram.parsing.forest import NO_CHILD, START, Forest

MAX_EDGES = 2_000_000


class PlainRules(NamedTuple):
    """Rules without subcategories, in the backbone's order, and indexed for the bottom-up pass."""

    parent: np.ndarray
    child: np.ndarray
    probability: np.ndarray
    first_rule: np.ndarray  # by parent
    by_left: np.ndarray  # rule numbers: the unary ones bottom-up, then the others by left child
    first_by_left: np.ndarray  # left child b has by_left[first_by_left[b]:first_by_left[b + 1]]
    first_only: int  # the symbols from here on, but for tags, are children of unary rules only
    first_tag: int


def plain_rules(backbone: Backbone, probability: np.ndarray) -> PlainRules:
    left, right = backbone.child.T
    by_left = np.lexsort((-backbone.parent, right * (left != NO_CHILD), left)).astype(np.uint32)
    first_by_left = np.searchsorted(left[by_left], np.arange(len(backbone.symbols) + 1)).astype(np.uint32)
    return PlainRules(
        backbone.parent,
        backbone.child,
        np.array(probability, np.float64),
        backbone.first_rule,
        by_left,
        first_by_left,
        backbone.first_only,
        backbone.first_tag,
    )


def likely_forest(rules: PlainRules, tags: np.ndarray, threshold: float) -> Forest | None:
    """The edges whose posterior exceeds `threshold`, or None if there are more than MAX_EDGES.

    `tags[position, tag]` is the word's probability, scaled to a maximum of 1. The forest always holds a tree.
    """
    length, symbols = len(tags), len(rules.first_rule) - 1
    chart = np.zeros((length, length + 1, symbols))
    chart[np.arange(length), np.arange(1, length + 1), rules.first_tag :] = tags
    log_scale, factor = np.zeros((length, length + 1)), np.zeros((length, length + 1, length))
    _fill(rules, chart, log_scale, factor, np.zeros((symbols, symbols)), np.zeros(symbols, np.bool_))
    for room in (length * 2000, MAX_EDGES):
        posterior = np.zeros_like(chart)
        edges = np.empty((room, 4), np.int32)
        count = _descend(rules, chart, factor, threshold, posterior, edges)
        if count >= 0:
            return _number_items(edges[:count], length, symbols)
    return None


def _number_items(edges: np.ndarray, length: int, symbols: int) -> Forest:
    """Edges come as (head, left, right, rule), with items as keys that sort parents before children."""
    used = np.zeros(length * length * symbols + 1, np.bool_)  # the last cell stands for NO_CHILD
    used[edges[:, :3]] = True
    keys = np.flatnonzero(used[:-1]).astype(np.int32)
    number = np.empty(len(used), np.int32)
    number[keys], number[NO_CHILD] = np.arange(len(keys)), NO_CHILD
    first_edge = np.append(np.searchsorted(edges[:, 0], keys), len(edges)).astype(np.int32)
    return Forest(keys % symbols, keys // symbols % length, first_edge, edges[:, 3].copy(), number[edges[:, 1:3]])


@kernel(fastmath={"contract"})
def _fill(
    rules: PlainRules, chart: np.ndarray, log_scale: np.ndarray, factor: np.ndarray, pairs: np.ndarray, used: np.ndarray
) -> None:
    """Sums each pair of children over the splits first, so that a rule is applied once to a span.

    A cell is scaled to a maximum of 1; factor[start, end, split] turns a product of two cells into that scale.
    """
    length, _, symbols = chart.shape
    first_by_left = rules.first_by_left
    for width in range(1, length + 1):
        for start in range(length - width + 1):
            end = start + width
            largest = 0.0 if width == 1 else -np.inf
            for split in range(start + 1, end):
                largest = max(largest, log_scale[start, split] + log_scale[split, end])
            for split in range(start + 1, end):
                scale = np.exp(log_scale[start, split] + log_scale[split, end] - largest)
                factor[start, end, split] = scale
                rights = symbols if split == end - 1 else rules.first_only
                for left in range(symbols if split == start + 1 else rules.first_only):
                    if first_by_left[left] < first_by_left[left + 1] and chart[start, split, left] > 0:
                        used[left] = True
                        share = scale * chart[start, split, left]
                        for right in range(rights):
                            pairs[left, right] += share * chart[split, end, right]
            for left in range(symbols):
                if used[left]:
                    used[left] = False
                    for place in range(first_by_left[left], first_by_left[left + 1]):
                        rule = rules.by_left[place]
                        pair = pairs[left, np.uint32(rules.child[rule, 1])]
                        chart[start, end, np.uint32(rules.parent[rule])] += rules.probability[rule] * pair
                    for right in range(symbols):
                        pairs[left, right] = 0
            for place in range(first_by_left[0]):
                rule = rules.by_left[place]
                below = chart[start, end, np.uint32(rules.child[rule, 1])]
                if below > 0:
                    chart[start, end, np.uint32(rules.parent[rule])] += rules.probability[rule] * below
            top = 0.0
            for symbol in range(symbols):
                top = max(top, chart[start, end, symbol])
            log_scale[start, end] = largest + np.log(top)
            for symbol in range(symbols):
                chart[start, end, symbol] /= top
            for split in range(start + 1, end):
                factor[start, end, split] /= top


@kernel
def _descend(
    rules: PlainRules, chart: np.ndarray, factor: np.ndarray, threshold: float, posterior: np.ndarray, edges: np.ndarray
) -> int:
    """The outside pass, which visits only the items that a kept edge reaches. Returns -1 if `edges` is too short.

    An item with no edge over the threshold keeps its best one, so none is a dead end.
    """
    length, _, symbols = chart.shape
    posterior[0, length, START] = 1
    count = 0
    for width in range(length, 0, -1):
        for start in range(length - width + 1):
            end = start + width
            cell = ((length - width) * length + start) * symbols
            for symbol in range(symbols):
                first, last = rules.first_rule[symbol], rules.first_rule[symbol + 1]
                if posterior[start, end, symbol] == 0 or first == last:
                    continue
                above = posterior[start, end, symbol] / chart[start, end, symbol]
                before, bar = count, threshold
                for _ in range(2):
                    best = 0.0
                    for rule in range(first, last):
                        left, right = rules.child[rule, 0], rules.child[rule, 1]
                        weight = above * rules.probability[rule]
                        # A unary rule has the one split `start`; a tag covers one word.
                        low = start if left == NO_CHILD else end - 1 if right >= rules.first_tag else start + 1
                        high = start + 1 if left == NO_CHILD else start + 2 if left >= rules.first_tag else end
                        for split in range(low, min(high, end)):
                            share = weight * chart[split, end, right]
                            if left != NO_CHILD:
                                share *= factor[start, end, split] * chart[start, split, left]
                            best = max(best, share)
                            if share >= bar and share > 0:
                                if count == len(edges):
                                    return -1
                                posterior[split, end, right] += share
                                edges[count, 0] = cell + symbol
                                edges[count, 1] = NO_CHILD
                                edges[count, 2] = ((length - end + split) * length + split) * symbols + right
                                edges[count, 3] = rule
                                if left != NO_CHILD:
                                    posterior[start, split, left] += share
                                    edges[count, 1] = ((length - split + start) * length + start) * symbols + left
                                count += 1
                    if count > before:
                        break
                    bar = best
    return count
