"""Viterbi and forward-backward over a lattice of candidate tags.

A state is a pair of candidates, for the previous token and this one. Sentences lie end to end with a boundary token
around each. Scores are plain probabilities, rescaled at every token, so the inner loops take no logarithms.
"""

from typing import Any, NamedTuple

import numpy as np

from dirigram.runtime.jit import inlined, kernel, prefetch, select
from dirigram.tagging.candidates import Candidates, blank
from dirigram.tagging.factors import Factors, bigram_keys, bigram_numbers
from dirigram.tagging.forms import BOUNDARY_CASE
from dirigram.tagging.tag_trie import child

_ONE: Any = np.uint64(1)  # an unsigned index needs no test for counting from the end
_TWO: Any = np.uint64(2)


class Lattice(NamedTuple):
    """The `Candidates` of each token, and the number of its word and the one before among the `Bigrams`."""

    word: np.ndarray
    case: np.ndarray
    width: np.ndarray
    tags: np.ndarray
    likelihood: np.ndarray
    bigram: np.ndarray


@inlined
def _copy(forms: Candidates, form: int, tokens: Candidates, token: int) -> None:
    tokens.word[token], tokens.case[token], tokens.width[token] = forms.word[form], forms.case[form], forms.width[form]
    for c in range(tokens.tags.shape[1]):
        tokens.tags[token, c], tokens.likelihood[token, c] = forms.tags[form, c], forms.likelihood[form, c]


@kernel(_nrt=False)
def _gather(
    known: Candidates, new: Candidates, places: np.ndarray, lengths: np.ndarray, boundary: int, tokens: Candidates
) -> None:
    token = word = unseen = 0
    for sentence in range(len(lengths) + 1):
        tokens.word[token] = tokens.tags[token, 0] = boundary
        tokens.case[token], tokens.width[token] = BOUNDARY_CASE, 1
        token += 1
        for _ in range(lengths[sentence] if sentence < len(lengths) else 0):
            ahead = places[min(word + 8, len(places) - 1)] * known.tags.shape[1]
            prefetch(known.tags, ahead)
            prefetch(known.likelihood, ahead)
            if places[word] >= 0:
                _copy(known, np.uint64(places[word]), tokens, np.uint64(token))
            else:
                _copy(new, np.uint64(unseen), tokens, np.uint64(token))
                unseen += 1
            token, word = token + 1, word + 1


@kernel
def lattice_of(
    known: Candidates, new: Candidates, places: np.ndarray, lengths: np.ndarray, boundary: int, bigrams: int
) -> Lattice:
    """For sentences of these lengths. A word is the known form at its place, or the next new one if it has none."""
    tokens = blank(len(places) + len(lengths) + 1, new.tags.shape[1])
    _gather(known, new, places, lengths, boundary, tokens)
    before = np.empty(len(tokens.word), np.uint32)
    for token in range(len(before)):
        before[token] = tokens.word[max(token - 1, 0)]
    numbers = bigram_numbers(bigrams, bigram_keys(before, tokens.word))
    return Lattice(tokens.word, tokens.case, tokens.width, tokens.tags, tokens.likelihood, numbers)


class _Work(NamedTuple):
    scores: np.ndarray  # [a, b]: the best path to each state of the last token, over the best of them
    following: np.ndarray  # [b, c]: the same for this token
    step: np.ndarray  # [a, b, c]: P(this token and its candidate c | candidates a and b of the two before)
    live: np.ndarray  # the a of the states that are not dropped, for one b
    far_tags: np.ndarray  # their tags
    far_weights: np.ndarray  # the weights of the transition's whole context with them


@kernel
def _work(most: int) -> _Work:
    scores, following, step = np.zeros((most, most)), np.zeros((most, most)), np.zeros((most, most, most))
    return _Work(scores, following, step, np.zeros(most, np.uint64), np.zeros(most, np.uint64), np.zeros(most))


@inlined
def _emission(
    model: Factors, lattice: Lattice, this: int, c: int, last_tag: int, weights: tuple[float, float]
) -> float:
    """P(word and case | last word and its case, last tag, tag), given the weights of its two longer contexts."""
    tag, words, bigrams = lattice.tags[this, c], model.words, model.bigrams
    probability = words[child(words, child(words, lattice.word[this], tag), last_tag)].share
    probability += weights[0] * np.float64(lattice.likelihood[this, c])
    share = bigrams[child(bigrams, child(bigrams, lattice.bigram[this], tag), last_tag)].share
    if tag == model.boundary:
        return 1.0
    return (share + weights[1] * probability) * model.cases[lattice.case[this - _ONE], tag, lattice.case[this]]


@inlined
def _advance(model: Factors, lattice: Lattice, this: int, least: float, work: _Work, back: np.ndarray) -> float:
    """Fill `step`, `following`, and `back` with the best a for each b and c. Returns the top score.

    Only the states with a score above `least` are extended. Mispredicted branches are what costs, so there are few.
    """
    tags, after_word, far_contexts = model.tags, model.after_word, model.far_contexts
    last, second_last = this - _ONE, max(this, _TWO) - _TWO
    last_word, width, top = lattice.word[last], lattice.width[this], 0.0
    for b in range(lattice.width[last]):
        last_tag, count = lattice.tags[last, b], np.uint64(0)
        far_context = child(far_contexts, last_word, last_tag)
        for a in range(lattice.width[second_last]):
            # A sentence's first tag does not see the sentence before.
            far_tag = select(last_tag == model.boundary, last_tag, lattice.tags[second_last, a])
            work.live[count], work.far_tags[count] = a, far_tag
            work.far_weights[count] = far_contexts[child(far_contexts, far_context, far_tag)].weight
            count += np.uint64(work.scores[a, b] > least)
        if not count:
            for c in range(width):
                work.following[b, c] = 0.0
            continue
        context = child(after_word, last_word, last_tag)
        for c in range(width):
            tag = lattice.tags[this, c]
            pair, event = tags[child(tags, last_tag, tag)], child(after_word, context, tag)
            emission = _emission(model, lattice, this, c, last_tag, (pair.weight, after_word[event].weight))
            shorter = pair.share + tags[last_tag].weight * np.float64(tags[tag].share)
            shorter = after_word[event].share + after_word[context].weight * shorter
            best, best_a = 0.0, np.uint64(0)
            for state in range(count):
                a, share = work.live[state], after_word[child(after_word, event, work.far_tags[state])].share
                work.step[a, b, c] = step = emission * (share + work.far_weights[state] * shorter)
                score = work.scores[a, b] * step
                best_a, best = select(score > best, a, best_a), max(best, score)
            work.following[b, c], back[np.uint64(b * width + c)], top = best, best_a, max(top, best)
    return top


@inlined
def _look_ahead(nodes: np.ndarray, roots: np.ndarray, this: int) -> None:
    """Start loading a later token's root, and the first children of a nearer one's."""
    prefetch(nodes, roots[min(this + np.uint64(6), np.uint64(len(roots) - 1))])
    base = nodes[roots[min(this + np.uint64(3), np.uint64(len(roots) - 1))]].base
    for offset in range(4, 20, 4):
        prefetch(nodes, base + offset)


@kernel(_nrt=False)
def _forward(
    model: Factors, lattice: Lattice, start: int, stop: int, beam: float, work: _Work, back: np.ndarray
) -> None:
    """Viterbi's forward pass over some tokens. `back` takes their pointers, one token after another."""
    used = 0
    for this in range(np.uint64(start), np.uint64(stop)):
        _look_ahead(model.words, lattice.word, this)
        _look_ahead(model.after_word, lattice.word, this)
        _look_ahead(model.far_contexts, lattice.word, this)
        _look_ahead(model.bigrams, lattice.bigram, this)
        scale = 1 / _advance(model, lattice, this, beam, work, back[used:])
        for b in range(lattice.width[this - _ONE]):
            for c in range(lattice.width[this]):
                work.scores[b, c] = work.following[b, c] * scale
        used += lattice.width[this - _ONE] * lattice.width[this]


@kernel(_nrt=False)
def _viterbi(model: Factors, lattice: Lattice, beam: float, work: _Work, back: np.ndarray, path: np.ndarray) -> None:
    work.scores[0, 0] = 1
    _forward(model, lattice, 1, len(path), beam, work, back)
    b, c, used = np.int64(0), np.int64(0), len(back)
    for last in range(lattice.width[-2]):
        b = np.int64(last) if work.scores[last, 0] > work.scores[b, 0] else b
    for this in range(len(path) - 1, 0, -1):
        path[this] = lattice.tags[this, c]
        used -= lattice.width[this - 1] * lattice.width[this]
        b, c = np.int64(back[used + b * lattice.width[this] + c]), b


@kernel
def best_tags(model: Factors, lattice: Lattice, beam: float) -> np.ndarray:
    """Each word's tag on the best path. States below `beam` times the best one's probability are dropped."""
    width, states, words = lattice.width, 0, 0
    for token in range(1, len(width)):
        states += width[token - 1] * width[token]
    path = np.empty(len(width), np.int64)
    _viterbi(model, lattice, beam, _work(lattice.tags.shape[1]), np.empty(states, np.uint8), path)
    for token in range(1, len(path)):
        path[words] = path[token]
        words += path[token] != model.boundary
    return path[:words]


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
