"""The CTC prefix search, a frame at a time.

A frame either leaves a prefix as it is, by a blank or by its last label again, or extends it by a label:

    blank(y)   = acoustic(y) · p(blank)
    voiced(y)  = voiced(y) · p(last label of y)
    voiced(yc) += (blank(y) if c is the last label of y, else acoustic(y)) · p(c)

with acoustic = blank + voiced, and the right sides from the frame before. A prefix scores ln acoustic + language.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dirigram.decoding.fit import PIECES, WORDS
from dirigram.decoding.prefixes import LINK, Scorer, end_word, extend, text_after
from dirigram.ids import EOS
from dirigram.runtime.jit import inlined, kernel
from dirigram.search.beam import NONE, Beam, Index, clear, copy, prune, slot_of
from dirigram.search.steps import hashed, step

PREFIXES, LINKS, FRAMES = range(3)  # what `Search.counts` counts
_NEGLIGIBLE = -17.0  # a term this far below another adds nothing to a float32
_IMPOSSIBLE = -1e4  # in place of lower log probabilities, so that the beam never empties


class Search(NamedTuple):
    beam: Beam  # the prefixes, best first, and room for their extensions
    spare: Beam  # as many rows as the beam is wide
    lookup: Index
    counts: np.ndarray
    frame: np.ndarray  # the current log probabilities
    likely: np.ndarray  # the labels that are tried in this frame
    threshold: float
    paths: int  # the number of transcripts that are wanted


@inlined
def _log_sum(one: float, other: float) -> float:
    high, low = max(one, other), min(one, other)
    if not low > high + _NEGLIGIBLE:
        return high
    return high + math.log(np.float32(1) + math.exp(np.float32(low - high)))


@inlined
def _read_frame(logits: np.ndarray, blank: int, has_lexicon: bool, search: Search) -> int:
    """Normalise a frame, and list the labels within the threshold of its best, best first. Returns their number.

    A lexicon may forbid all of those. A prefix could then never finish its word, so there the blank sets the bar.
    """
    frame, likely, top, total, count = search.frame, search.likely, -np.inf, 0.0, 0
    for label in range(len(logits)):
        top = max(top, logits[label])
    bar = (logits[blank] - top if has_lexicon else 0.0) - search.threshold
    for label in range(len(logits)):
        frame[label] = value = max(logits[label] - top, _IMPOSSIBLE)
        if value > _NEGLIGIBLE:
            total += math.exp(np.float32(value))
        if value >= bar and label != blank and (count < len(likely) or value > frame[likely[-1]]):
            count = min(count + 1, len(likely))
            place = count - 1
            while place and frame[likely[place - 1]] < value:
                likely[place] = likely[place - 1]
                place -= 1
            likely[place] = label
    normaliser = math.log(total)
    for label in range(len(logits)):
        frame[label] -= normaliser
    return count


@inlined
def _stay(search: Search, blank: int, mask: np.uint64) -> float:
    """Let each prefix stay as it is, and enter it in the index. Returns the floor that an extension must reach.

    That is the threshold below the best prefix or, in a full beam, the worst one if it is higher.
    """
    best, worst = -np.inf, np.inf
    for row in range(search.counts[PREFIXES]):
        prefix = search.beam.hypotheses[row]
        prefix.earlier_blank, prefix.blank = prefix.blank, prefix.acoustic + search.frame[blank]
        prefix.voiced += search.frame[prefix.label]
        prefix.source, prefix.strongest = NONE, max(prefix.blank, prefix.voiced)
        best, worst = max(best, prefix.strongest + prefix.language), min(worst, prefix.strongest + prefix.language)
        search.lookup.values[slot_of(search.lookup, mask, hashed(prefix.text, prefix.label))] = row
    is_full = search.counts[PREFIXES] == len(search.spare.hypotheses)
    return max(best - search.threshold, worst if is_full else -np.inf)


@inlined
def _future(scorer: Scorer, prefix: Any) -> np.uint64:
    """Outside the lexicon, a word's score can depend on all of its letters, so only its text stands for it."""
    unit, place = scorer.language.unit, np.uint64(prefix.node * 2 + (prefix.size > 0))
    if prefix.node == NONE and (unit == PIECES or scorer.language.speller.address):
        place = prefix.text
    elif prefix.node == NONE and unit == WORDS:
        place = hashed(prefix.length, 0)
    return hashed(hashed(prefix.context, place), np.int64(prefix.hot) << 32 | prefix.label)


@inlined
def _extend_all(scorer: Scorer, search: Search, links: np.ndarray, labels: int) -> int:
    """Apply the frame to every prefix. Returns the number of rows in use."""
    beam, index, count = search.beam, search.lookup, search.counts[PREFIXES]
    mask = clear(index, count * (labels + 1))
    floor, size = _stay(search, scorer.language.spellings.blank, mask), count
    for label in search.likely[:labels]:
        for row in range(count):
            parent = beam.hypotheses[row]
            if parent.score + search.frame[label] < floor:
                break
            term = (parent.earlier_blank if label == parent.label else parent.acoustic) + search.frame[label]
            if term + parent.language < floor or term == -np.inf:
                continue
            text = text_after(scorer.language, parent, label)
            slot = slot_of(index, mask, hashed(text, label))
            if index.values[slot] != NONE:
                prefix = beam.hypotheses[index.values[slot]]
                prefix.voiced = _log_sum(prefix.voiced, term)
            else:
                prefix = copy(beam, row, beam, size)
                if not extend(scorer, links, prefix, beam.states[size], label) or term + prefix.language < floor:
                    continue
                prefix.text, prefix.label, prefix.voiced = text, label, term
                prefix.blank = prefix.strongest = -np.inf
                prefix.future = _future(scorer, prefix)
                index.values[slot] = size
                size += 1
            if term > prefix.strongest:
                prefix.source, prefix.strongest = row, term
            floor = max(floor, prefix.voiced + prefix.language - search.threshold)
    return size


@inlined
def _keep_best(search: Search, links: np.ndarray, size: int) -> None:
    """Prune the first `size` rows. A label starts in the last frame where extending was stronger than staying."""
    beam, counts, width, best = search.beam, search.counts, len(search.spare.hypotheses), -np.inf
    for row in range(size):
        prefix = beam.hypotheses[row]
        prefix.acoustic = _log_sum(prefix.blank, prefix.voiced)
        prefix.score = prefix.acoustic + prefix.language
        best = max(best, prefix.score)
    counts[PREFIXES] = prune(beam.hypotheses, size, search.lookup, best - search.threshold, width, search.paths, width)
    for rank in range(counts[PREFIXES]):
        prefix = copy(beam, search.lookup.ranking[rank], search.spare, rank)
        if prefix.source != NONE:
            parent, link = beam.hypotheses[prefix.source], links[counts[LINKS]]
            link.parent, link.label, link.start, link.parent_end = parent.link, prefix.label, counts[FRAMES], parent.end
            prefix.link = counts[LINKS]
            counts[LINKS] += 1
        if prefix.source != NONE or prefix.voiced > prefix.blank:
            prefix.end = counts[FRAMES] + 1
    for rank in range(counts[PREFIXES]):
        copy(search.spare, rank, beam, rank)


@kernel(_nrt=False)
def read_frames(scorer: Scorer, search: Search, links: np.ndarray, logits: np.ndarray) -> int:
    """Read frames while there is room for their links. Returns the number read."""
    language = scorer.language
    for number in range(len(logits)):
        if search.counts[LINKS] + len(search.spare.hypotheses) > len(links):
            return number
        labels = _read_frame(logits[number], language.spellings.blank, language.lexicon.is_closed, search)
        _keep_best(search, links, _extend_all(scorer, search, links, labels))
        search.counts[FRAMES] += 1
    return len(logits)


@kernel(_nrt=False)
def finish(scorer: Scorer, search: Search, links: np.ndarray, unfinished: bool) -> int:
    """End the sentence in copies of the prefixes, in `search.spare`. Returns the length of their ranking.

    A prefix that stops inside a word of the lexicon is left out, or with `unfinished` is scored without that word.
    """
    ended, index, size = search.spare, search.lookup, 0
    mask = clear(index, search.counts[PREFIXES])
    for row in range(search.counts[PREFIXES]):
        prefix = copy(search.beam, row, ended, size)
        if prefix.size and not end_word(scorer, links, prefix, ended.states[size]):
            if not unfinished:
                continue
            prefix.bonus -= scorer.weights.beta
        prefix.lm += step(scorer.steps, prefix, ended.states[size], EOS)
        prefix.language = scorer.weights.scale * (prefix.lm + prefix.shares) + prefix.bonus
        slot = slot_of(index, mask, prefix.text)
        if index.values[slot] == NONE:
            index.values[slot] = size
            size += 1
        else:  # the same text, with or without a last boundary
            acoustic, prefix = prefix.acoustic, ended.hypotheses[index.values[slot]]
            prefix.acoustic = _log_sum(prefix.acoustic, acoustic)
        prefix.score = prefix.acoustic + prefix.language
    return prune(ended.hypotheses, size, index, -np.inf, size, size, size)


@kernel
def history(links: np.ndarray, last: int) -> np.ndarray:
    """The links that lead to the last, in order. Link 0 is the empty prefix."""
    link, length = last, 0
    while link:
        link, length = links[link].parent, length + 1
    chain, link = np.empty(length, LINK), last
    for place in range(length - 1, -1, -1):
        chain[place] = links[link]
        link = links[link].parent
    return chain


@kernel
def drop_dead_links(links: np.ndarray, prefixes: np.ndarray) -> int:
    """Move the links that lead to these prefixes to the front, and return their number."""
    places, count = np.zeros(len(links), np.int32), 1
    for prefix in prefixes:
        link = prefix.link
        while link and not places[link]:
            places[link], link = 1, links[link].parent
    for link in range(1, len(links)):  # a parent comes before its children
        if places[link]:
            places[link], links[count] = count, links[link]
            links[count].parent = places[links[count].parent]
            count += 1
    for prefix in prefixes:
        prefix.link = places[prefix.link]
    return count
