"""Viterbi and forward-backward over a lattice of candidate tags.

A state is a pair of candidates, for the previous token and this one. Sentences lie end to end with a boundary token
around each. Scores are plain probabilities, rescaled at every token, so the inner loops take no logarithms.
"""

from typing import NamedTuple

import numpy as np

from dirigram.jit import inlined, kernel, prefetch
from dirigram.tagging.interpolation import UNLISTED, expect, extend, interpolate


class Factors(NamedTuple):
    """The model, with its tables in interpolated form. Tags and words are ids of the engine."""

    transitions: np.ndarray  # P(tag | second last tag, last word, last tag)
    emissions: np.ndarray  # P(word | last word, last tag, tag)
    cases: np.ndarray  # [last case, tag, case]
    boundary: int  # the tag, and the word, of the token between sentences


class Lattice(NamedTuple):
    """Tokens with their candidate tags."""

    word: np.ndarray
    case: np.ndarray
    width: np.ndarray  # the number of candidates
    tags: np.ndarray  # [token, candidate], likeliest first
    likelihood: np.ndarray  # [token, candidate]: P(word | tag), for an unseen word up to a factor

    def take(self, tokens: np.ndarray) -> "Lattice":
        return Lattice(*(array.take(tokens, axis=0, mode="clip") for array in self))


@kernel
def choose_candidates(scores: np.ndarray, cutoff: float, width: np.ndarray, best: np.ndarray) -> None:
    """Fill each row of `best` with the tags of highest score that reach `cutoff` times the highest of all."""
    for row in range(len(scores)):
        top = 0.0
        for score in scores[row]:
            top = max(top, score)
        count = 0
        for tag in range(scores.shape[1]):
            score = scores[row, tag]
            if score < cutoff * top:
                continue
            place = count
            while place > 0 and score > scores[row, best[row, place - 1]]:
                if place < best.shape[1]:
                    best[row, place] = best[row, place - 1]
                place -= 1
            if place < best.shape[1]:
                best[row, place] = tag
                count = min(count + 1, best.shape[1])
        width[row] = count


class _Work(NamedTuple):
    scores: np.ndarray  # [a, b]: the best path to each state of the last token, or 0 if it is dropped
    following: np.ndarray  # [b, c]: the same for this token
    step: np.ndarray  # [a, b, c]: P(this token and its candidate c | candidates a and b of the two before)
    entries: np.ndarray  # by c: the entry of the tag and the word
    contexts: np.ndarray  # by a: the entry of the transition's whole context


def _work(most: int) -> _Work:
    scores, following = np.zeros((2, most, most))
    return _Work(scores, following, np.zeros((most, most, most)), *np.zeros((2, most), np.int64))


@inlined
def _emission(model: Factors, lattice: Lattice, this: int, last_tag: int, c: int, entry: int) -> float:
    """P(word and case | last word and its case, last tag, tag), given the entry of the tag and the word."""
    table, tag, last_word = model.emissions, lattice.tags[this, c], lattice.word[this - 1]
    if tag == model.boundary:
        return 1.0
    entry, context = extend(table, entry, last_tag), extend(table, tag, last_tag)
    probability = interpolate(table, entry, context, np.float64(lattice.likelihood[this, c]))
    context = extend(table, context, last_word)
    if context != UNLISTED:
        probability = interpolate(table, extend(table, entry, last_word), context, probability)
    return probability * model.cases[lattice.case[this - 1], tag, lattice.case[this]]


@inlined
def _advance(model: Factors, lattice: Lattice, this: int, beam: float, work: _Work, back: np.ndarray) -> float:
    """Fill `step` for the live states, `following`, and `back` with the best a for each b and c. Returns the top score.

    Look-ups are what costs, so each is made in the outermost loop that can make it.
    """
    table, tags, last, second_last = model.transitions, lattice.tags, this - 1, max(this - 2, 0)
    last_word, width, top = lattice.word[last], lattice.width[this], 0.0
    for c in range(width):
        work.entries[c] = extend(model.emissions, lattice.word[this], tags[this, c])
    for b in range(lattice.width[last]):
        last_tag, reach = tags[last, b], 0.0
        for a in range(lattice.width[second_last]):
            reach = max(reach, work.scores[a, b])
        for c in range(width):
            work.following[b, c] = 0.0
        if reach == 0:
            continue
        context = extend(table, last_tag, last_word)
        for a in range(lattice.width[second_last]):
            if work.scores[a, b] > 0:
                work.contexts[a] = extend(table, context, _far_tag(model, last_tag, tags[second_last, a]))
        for c in range(width):
            emission = _emission(model, lattice, this, last_tag, c, work.entries[c])
            if reach * emission <= beam * top:
                continue
            entry = extend(table, tags[this, c], last_tag)
            shorter = interpolate(table, entry, last_tag, np.float64(table[tags[this, c]].share))
            entry = extend(table, entry, last_word) if context != UNLISTED else UNLISTED
            shorter = interpolate(table, entry, context, shorter)
            for a in range(lattice.width[second_last]):
                if work.scores[a, b] > 0:
                    far = _far_tag(model, last_tag, tags[second_last, a])
                    longest = extend(table, entry, far) if work.contexts[a] != UNLISTED else UNLISTED
                    work.step[a, b, c] = emission * interpolate(table, longest, work.contexts[a], shorter)
                    score = work.scores[a, b] * work.step[a, b, c]
                    if score > work.following[b, c]:
                        work.following[b, c], back[b * width + c] = score, a
            top = max(top, work.following[b, c])
    return top


@inlined
def _far_tag(model: Factors, last_tag: int, second_last_tag: int) -> int:
    """A sentence's first tag does not see the sentence before."""
    return last_tag if last_tag == model.boundary else second_last_tag


@inlined
def _look_ahead(model: Factors, lattice: Lattice, token: int) -> None:
    """Start loading a later token's first entries, since cache misses take most of the time."""
    word = lattice.word[token]
    prefetch(model.emissions, word)
    for c in range(lattice.width[token]):
        expect(model.emissions, word, lattice.tags[token, c])
        expect(model.transitions, lattice.tags[token, c], word)


@kernel(_nrt=False)
def _forward(
    model: Factors, lattice: Lattice, start: int, stop: int, beam: float, work: _Work, back: np.ndarray
) -> None:
    """Viterbi's forward pass over some tokens. `back` takes their pointers, one token after another."""
    used = 0
    for this in range(start, stop):
        _look_ahead(model, lattice, min(this + 2, stop - 1))
        top = _advance(model, lattice, this, beam, work, back[used:])
        scale = 1 / top
        for b in range(lattice.width[this - 1]):
            for c in range(lattice.width[this]):
                work.scores[b, c] = work.following[b, c] * scale if work.following[b, c] > beam * top else 0.0
        used += lattice.width[this - 1] * lattice.width[this]


@kernel(_nrt=False)
def _trace_back(lattice: Lattice, b: int, back: np.ndarray, path: np.ndarray) -> None:
    c, used = 0, len(back)
    for this in range(len(path) - 1, 0, -1):
        path[this] = lattice.tags[this, c]
        used -= lattice.width[this - 1] * lattice.width[this]
        b, c = int(back[used + b * lattice.width[this] + c]), b


def best_tags(model: Factors, lattice: Lattice, beam: float) -> np.ndarray:
    """Each token's tag on the best path. States below `beam` times the best one's probability are dropped."""
    width, work = lattice.width, _work(lattice.tags.shape[1])
    back, path = np.zeros(int(width[1:] @ width[:-1]), np.uint8), np.full(len(width), model.boundary)
    work.scores[0, 0] = 1
    _forward(model, lattice, 1, len(width), beam, work, back)
    _trace_back(lattice, int(work.scores[: width[-2], 0].argmax()), back, path)
    return path


def tag_posteriors(model: Factors, lattice: Lattice) -> np.ndarray:
    """[token, tag id]: the probability of the tag given all the lattice's tokens."""
    width, work = lattice.width, _work(lattice.tags.shape[1])
    starts = np.cumsum(np.concatenate([[0, 1], width[1:] * width[:-1]]))
    backward, earlier = np.ones((2, *work.scores.shape))
    sums = _Sums(starts, np.zeros(starts[-1]), backward, earlier, np.zeros(work.scores.size, np.uint8))
    result = np.zeros((len(width), model.boundary + 1))
    _forward_backward(model, lattice, work, sums, result)
    return result


class _Sums(NamedTuple):
    starts: np.ndarray  # a token's states are forward[starts[token] : starts[token + 1]]
    forward: np.ndarray
    backward: np.ndarray  # [b, c], for this token
    earlier: np.ndarray  # [a, b], for the last one
    unused: np.ndarray  # room for Viterbi's pointers


@inlined
def _whole_step(model: Factors, lattice: Lattice, this: int, work: _Work, sums: _Sums) -> tuple[int, int, int]:
    """Fill `step` for all states, and return its shape. Both passes do this: to keep it would take a cube a token."""
    shape = lattice.width[max(this - 2, 0)], lattice.width[this - 1], lattice.width[this]
    for a in range(shape[0]):
        for b in range(shape[1]):
            work.scores[a, b] = 1
    _forward(model, lattice, this, this + 1, -1.0, work, sums.unused)
    return shape


@kernel(_nrt=False)
def _forward_backward(model: Factors, lattice: Lattice, work: _Work, sums: _Sums, result: np.ndarray) -> None:
    starts, forward, backward, earlier, _ = sums
    forward[0] = 1
    for this in range(1, len(result)):
        far, near, here = _whole_step(model, lattice, this, work, sums)
        total = 0.0
        for b in range(near):
            for c in range(here):
                state = starts[this] + b * here + c
                for a in range(far):
                    forward[state] += forward[starts[this - 1] + a * near + b] * work.step[a, b, c]
                total += forward[state]
        for state in range(starts[this], starts[this + 1]):
            forward[state] /= total
    for this in range(len(result) - 1, 0, -1):
        far, near, here = _whole_step(model, lattice, this, work, sums)
        total = 0.0
        for b in range(near):
            for c in range(here):
                result[this, lattice.tags[this, c]] += forward[starts[this] + b * here + c] * backward[b, c]
            for a in range(far):
                earlier[a, b] = 0
                for c in range(here):
                    earlier[a, b] += work.step[a, b, c] * backward[b, c]
                total += forward[starts[this - 1] + a * near + b] * earlier[a, b]
        for a in range(far):
            for b in range(near):
                backward[a, b] = earlier[a, b] / total
