"""A hypothesis of the CTC search: a prefix of the transcript, and what the language makes of it.

language = alpha · ln 10 · (lm + shares + lookahead) + bonus + the advance of unfinished hotwords

`lm` is the model's log10 probability of the tokens so far, and `shares` what unknown words cost beyond `<unk>`. The
lookahead is a guess at the cost of the unfinished word, which lets it compete with prefixes that have paid for theirs.
"""

from typing import Any, NamedTuple

import numpy as np

from dirigram.decoding.fit import LABELS, PIECES, WORDS
from dirigram.decoding.hotwords import BETWEEN_WORDS, SPACE, Hotwords, follow
from dirigram.decoding.language import LabelSpellings, Language, ListedWords, SpellerView
from dirigram.decoding.pieces import ROOM, split, starts_character
from dirigram.decoding.trie import LONGEST, ROOT, child
from dirigram.ids import EOS, MAX_ORDER, UNK
from dirigram.runtime.intrinsics import stack_address
from dirigram.runtime.jit import array_at, inlined, kernel
from dirigram.search.beam import FIELDS, NONE
from dirigram.search.steps import Steps, hashed, step
from dirigram.tables.table import advance_with
from dirigram.text.tokenizers import VISIBLE_SPACE

PREFIX = np.dtype(
    [
        *FIELDS,
        # Natural logarithms of sums over alignments: all, those that end in a blank, and those that end in `label`.
        ("acoustic", np.float64),
        ("blank", np.float64),
        ("voiced", np.float64),
        ("earlier_blank", np.float64),  # `blank` a frame ago
        ("strongest", np.float64),  # the largest term that this frame has added to them
        ("language", np.float64),
        ("lm", np.float64),
        ("shares", np.float64),
        ("bonus", np.float64),  # beta for each word, and the weights of hotwords
        ("source", np.int32),  # the row whose extension gave the strongest term, or NONE if the prefix itself did
        ("label", np.int32),  # the last one
        ("link", np.int32),  # the last one's row among the links
        ("end", np.int32),  # the frame after it
        ("node", np.int32),  # of the unfinished word in the lexicon, or NONE
        ("hot", np.int32),  # the node of the hotwords
        ("size", np.int32),  # of the unfinished word, in bytes
        ("length", np.int32),  # and in characters
    ]
)
LINK = np.dtype([("parent", np.int32), ("label", np.int32), ("start", np.int32), ("parent_end", np.int32)])

_TWO_STATES = 2 * MAX_ORDER
_MARK = tuple(VISIBLE_SPACE.encode())
_LETTER_OF_SUBWORDS = -0.6  # log10: about what a letter costs in running text


class ScoreWeights(NamedTuple):
    scale: float  # alpha · ln 10
    beta: float
    unknown: float


class Scorer(NamedTuple):
    language: Language
    hotwords: Hotwords
    weights: ScoreWeights
    steps: Steps


@inlined
def text_after(language: Language, prefix: Any, label: int) -> np.uint64:
    """The hash of the text with one more label. Boundaries that end no word leave no trace."""
    spellings, text = language.spellings, prefix.text
    if spellings.opens[label] and prefix.size:
        text = hashed(text, SPACE)
    for place in range(spellings.letter_bounds[label], spellings.letter_bounds[label + 1]):
        text = hashed(text, spellings.letters[place])
    if language.unit == LABELS and spellings.token_bounds[label] < spellings.token_bounds[label + 1]:
        text = hashed(text, label << 8)  # to such a model, other subwords are another text
    return text


@inlined
def _last_word(spellings: LabelSpellings, links: np.ndarray, prefix: Any, word: np.ndarray) -> None:
    """Write the bytes of the unfinished word at the end of `word`."""
    link, place = prefix.link, len(word)
    while place > len(word) - prefix.size:
        label = links[link].label
        for letter in range(spellings.letter_bounds[label + 1] - 1, spellings.letter_bounds[label] - 1, -1):
            place -= 1
            word[place] = spellings.letters[letter]
        link = links[link].parent


@inlined
def _spelled_share(speller: SpellerView, ids: np.ndarray) -> float:
    """As `Speller.share` of spelling/speller.py, for the ids of the characters and of the word's end."""
    width, share = len(speller.opening), speller.word_share
    state, spare = speller.opening, array_at(stack_address(_TWO_STATES), 2 * width, np.int64)
    for place in range(len(ids)):
        following = spare[place % 2 * width :][:width]
        share += advance_with(speller.address, state, ids[place], following)[0]
        share += speller.foreign_share * (ids[place] == UNK)
        state = following
    return min(share, 0.0)


@kernel(no_cpython_wrapper=True, _nrt=False)
def _step_spelled(scorer: Scorer, links: np.ndarray, prefix: Any, state: np.ndarray) -> None:
    """Score the word by its spelling: its subwords in the model, or else its characters in the speller."""
    language = scorer.language
    mark = len(_MARK) if language.unit == PIECES else 0
    word = array_at(stack_address(ROOM), prefix.size + mark, np.uint8)
    ids = array_at(stack_address(ROOM), ROOM, np.int64)
    for place in range(mark):
        word[place] = _MARK[place]
    _last_word(language.spellings, links, prefix, word)
    count = split(language.pieces, word, ids)
    if language.unit == PIECES:
        for place in range(count):
            prefix.lm += step(scorer.steps, prefix, state, ids[place])
    else:
        ids[count] = EOS
        prefix.lm += _spelled_share(language.speller, ids[: count + 1])


@inlined
def end_word(scorer: Scorer, links: np.ndarray, prefix: Any, state: np.ndarray) -> bool:
    """Score the unfinished word as a whole one. Returns whether the lexicon allows it; if not, nothing changes."""
    language, lexicon = scorer.language, scorer.language.lexicon
    entry = NONE if prefix.node == NONE else lexicon.trie.entry[prefix.node]
    hot = follow(scorer.hotwords, prefix.hot, SPACE)
    is_listed = entry != NONE or hot != BETWEEN_WORDS
    if lexicon.is_closed and not is_listed:
        return False
    is_short = prefix.size + len(_MARK) <= LONGEST
    if language.unit == PIECES and is_short:
        _step_spelled(scorer, links, prefix, state)
    elif language.unit == WORDS or language.unit == PIECES:
        word = UNK if entry == NONE else lexicon.ids[entry]
        prefix.lm += step(scorer.steps, prefix, state, word)
        if is_listed:
            prefix.shares += lexicon.listed_share * (word == UNK)
        elif language.speller.address and is_short:
            prefix.shares += scorer.weights.unknown
            _step_spelled(scorer, links, prefix, state)
        else:
            prefix.shares += scorer.weights.unknown + lexicon.letter_share * (prefix.length + 1)
    prefix.bonus += scorer.hotwords.earned[hot]
    prefix.node, prefix.hot, prefix.size, prefix.length = ROOT, hot, 0, 0
    prefix.text = hashed(prefix.text, SPACE)
    return True


@inlined
def _word_lookahead(lexicon: ListedWords, unknown: float, prefix: Any) -> float:
    """The best of the ways in which the word can go on: as a listed word, as a hotword, or as an unknown word."""
    best = -np.inf if prefix.node == NONE else np.float64(lexicon.lookahead[prefix.node])
    if prefix.hot != ROOT:
        return max(best, lexicon.unknown_unigram + lexicon.listed_share)
    if lexicon.is_closed:
        return best
    return max(best, lexicon.unknown_unigram + unknown + lexicon.letter_share * (prefix.length + 1))


@inlined
def extend(scorer: Scorer, links: np.ndarray, prefix: Any, state: np.ndarray, label: int) -> bool:
    """Add a label to a copy of a prefix, and set its `language`. Returns whether the lexicon allows the label."""
    language, weights = scorer.language, scorer.weights
    spellings, lexicon = language.spellings, language.lexicon
    if spellings.opens[label] and prefix.size and not end_word(scorer, links, prefix, state):
        return False
    first, last = spellings.letter_bounds[label], spellings.letter_bounds[label + 1]
    if first < last and not prefix.size:
        prefix.bonus += weights.beta
        if spellings.gap != NONE and prefix.text:
            prefix.lm += step(scorer.steps, prefix, state, spellings.gap)
    for place in range(first, last):
        byte = spellings.letters[place]
        prefix.node = child(lexicon.trie, prefix.node, byte)
        if prefix.hot != ROOT:
            prefix.hot = follow(scorer.hotwords, prefix.hot, byte)
        prefix.size += 1
        prefix.length += starts_character(byte)
    if lexicon.is_closed and prefix.node == NONE and prefix.hot == ROOT:
        return False
    for place in range(spellings.token_bounds[label], spellings.token_bounds[label + 1]):
        prefix.lm += step(scorer.steps, prefix, state, spellings.tokens[place])
    lookahead = 0.0
    if language.unit == PIECES:
        lookahead = _LETTER_OF_SUBWORDS * prefix.length
    elif language.unit == WORDS and prefix.size:
        lookahead = _word_lookahead(lexicon, weights.unknown, prefix)
    prefix.language = weights.scale * (prefix.lm + prefix.shares + lookahead)
    prefix.language += prefix.bonus + scorer.hotwords.advance[prefix.hot]
    return True
