"""The first pass: inside probabilities under the plain grammar, then the forest of the likely edges."""

from typing import NamedTuple

import numpy as np

from dirigram.parsing.backbone import Backbone
from dirigram.parsing.forest import NO_CHILD, START, Forest
from dirigram.runtime.jit import inlined, kernel

MAX_EDGES = 2_000_000
_EDGES_PER_WORD = 2000  # room for nearly every forest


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


class Chart(NamedTuple):
    inside: np.ndarray  # [start, end, symbol]; each span is scaled to a maximum of 1
    log_scale: np.ndarray  # [start, end]
    factor: np.ndarray  # [start, end, split]: turns a product of the two halves into the scale of the span


def filled_chart(rules: PlainRules, tags: np.ndarray) -> Chart:
    """`tags[position, tag]` is the word's probability, in any scale that is the same for a position."""
    length, symbols = len(tags), len(rules.first_rule) - 1
    spans = (length, length + 1)
    chart = Chart(np.zeros((*spans, symbols)), np.zeros(spans), np.zeros((*spans, length)))
    chart.inside[np.arange(length), np.arange(1, length + 1), rules.first_tag :] = tags
    _fill(rules, chart, np.zeros((symbols, symbols)), np.zeros(symbols, np.bool_))
    return chart


def likely_forest(rules: PlainRules, chart: Chart, threshold: float) -> Forest | None:
    """The edges whose posterior reaches `threshold`, or None if there are over MAX_EDGES. They always hold a tree."""
    length, _, symbols = chart.inside.shape
    for room in (length * _EDGES_PER_WORD, MAX_EDGES):
        edges = np.empty((room, 4), np.int32)
        count = _descend(rules, chart, float(threshold), np.zeros(chart.inside.shape), edges, np.empty((2, symbols)))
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
def _fill(rules: PlainRules, chart: Chart, pairs: np.ndarray, used: np.ndarray) -> None:
    """Sums each pair of children over the splits first, so that a rule is applied once to a span."""
    inside, log_scale, factor = chart
    length, _, symbols = inside.shape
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
                    if first_by_left[left] < first_by_left[left + 1] and inside[start, split, left] > 0:
                        used[left] = True
                        share = scale * inside[start, split, left]
                        for right in range(rights):
                            pairs[left, right] += share * inside[split, end, right]
            for left in range(symbols):
                if used[left]:
                    used[left] = False
                    for place in range(first_by_left[left], first_by_left[left + 1]):
                        rule = rules.by_left[place]
                        pair = pairs[left, np.uint32(rules.child[rule, 1])]
                        inside[start, end, np.uint32(rules.parent[rule])] += rules.probability[rule] * pair
                    for right in range(symbols):
                        pairs[left, right] = 0
            for place in range(first_by_left[0]):
                rule = rules.by_left[place]
                below = inside[start, end, np.uint32(rules.child[rule, 1])]
                if below > 0:
                    inside[start, end, np.uint32(rules.parent[rule])] += rules.probability[rule] * below
            top = 0.0
            for symbol in range(symbols):
                top = max(top, inside[start, end, symbol])
            log_scale[start, end] = largest + np.log(top)
            for symbol in range(symbols):
                inside[start, end, symbol] /= top
            for split in range(start + 1, end):
                factor[start, end, split] /= top


@kernel
def _descend(
    rules: PlainRules, chart: Chart, threshold: float, posterior: np.ndarray, edges: np.ndarray, most: np.ndarray
) -> int:
    """The outside pass, which visits only the items that a kept edge reaches. Returns -1 if `edges` is too short.

    An item with no edge over the threshold is gone through again for its best one, so none is a dead end.
    """
    inside, _, factor = chart
    length, _, symbols = inside.shape
    posterior[0, length, START] = 1
    count = 0
    for width in range(length, 0, -1):
        for start in range(length - width + 1):
            end, bounded = start + width, False
            for symbol in range(rules.first_tag):
                if posterior[start, end, symbol] == 0:
                    continue
                if not bounded:
                    _bound_children(chart, start, end, most)
                    bounded = True
                above = posterior[start, end, symbol] / inside[start, end, symbol]
                before, bar, best = count, threshold, 0.0
                for _ in range(2):
                    for rule in range(rules.first_rule[symbol], rules.first_rule[symbol + 1]):
                        left, right = rules.child[rule, 0], rules.child[rule, 1]
                        weight = above * rules.probability[rule]
                        if left == NO_CHILD:
                            splits = range(start, start + 1)
                        elif weight * most[1, right] * most[0, left] < min(bar, best):
                            continue
                        else:  # a tag covers one word
                            low = max(start + 1, end - 1 if right >= rules.first_tag else 0)
                            splits = range(low, min(end, start + 2 if left >= rules.first_tag else end))
                        for split in splits:
                            share = weight * inside[split, end, right]
                            if left != NO_CHILD:
                                share *= factor[start, end, split] * inside[start, split, left]
                            best = max(best, share)
                            if share >= bar and share > 0:
                                if count == len(edges):
                                    return -1
                                posterior[split, end, right] += share
                                edges[count, 0] = _key(start, end, symbol, length, symbols)
                                edges[count, 1] = NO_CHILD
                                edges[count, 2] = _key(split, end, right, length, symbols)
                                edges[count, 3] = rule
                                if left != NO_CHILD:
                                    posterior[start, split, left] += share
                                    edges[count, 1] = _key(start, split, left, length, symbols)
                                count += 1
                    if count > before:
                        break
                    bar = best
    return count


@inlined
def _key(start: int, end: int, symbol: int, length: int, symbols: int) -> int:
    return ((length - end + start) * length + start) * symbols + symbol


@inlined
def _bound_children(chart: Chart, start: int, end: int, most: np.ndarray) -> None:
    """most[side, symbol] bounds that child over all splits, which dismisses most rules without a look at any."""
    for symbol in range(most.shape[1]):
        most[0, symbol] = most[1, symbol] = 0
    for split in range(start + 1, end):
        scale = chart.factor[start, end, split]
        for symbol in range(most.shape[1]):
            most[0, symbol] = max(most[0, symbol], scale * chart.inside[start, split, symbol])
            most[1, symbol] = max(most[1, symbol], chart.inside[split, end, symbol])
