"""How labels meet a model's tokens, and the refusals for those that do not."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from dirigram.decoding.labels import Labels
from dirigram.errors import InputError
from dirigram.ids import UNK
from dirigram.lm.parts import Parts
from dirigram.tables.predictor import likeliest
from dirigram.text.tokenizer import VISIBLE_SPACE, Tokenizer

# What the model steps by.
WORDS = 0  # a word, once it has ended
CHARACTERS = 1  # each character of a label, at once
LABELS = 2  # each label, which is one of the model's own subwords
PIECES = 3  # the subwords into which the model's tokenizer splits a word, once that has ended

_GAPS = VISIBLE_SPACE, "|", "<space>", "_"
_COMMON_TOKENS = 5000
_NO_BOUNDARY = "the labels have no word boundary (' ', '|', or subwords marked with '▁' or '##'), but the model {}"


def gap_token(parts: Parts) -> str | None:
    """What a model of characters has between words."""
    return next((gap for gap in _GAPS if parts.id(gap) != UNK), None)


def unit_of(parts: Parts, labels: Labels, unigrams: np.ndarray) -> int:
    """ARPA and KenLM files do not say what their tokens are, so that is read from the tokens themselves."""
    ids, probabilities = likeliest(unigrams, _COMMON_TOKENS, np.arange(len(unigrams)) > UNK)
    common = dict(zip(map(parts.words.word, ids.tolist()), probabilities.tolist(), strict=True))
    gap, tokenizer, unit = gap_token(parts), parts.tokenizer, WORDS
    if tokenizer.subwords or _share(common, lambda token: token.startswith((VISIBLE_SPACE, "##"))) > 0.02:
        if _has_subwords(labels, tokenizer, common):
            return LABELS
        unit = PIECES
    elif tokenizer.name == "chars" or (gap and all(len(token) == 1 for token in common.keys() - {gap})):
        unit, common = CHARACTERS, _sampled(parts)
    if not labels.have_boundary:
        if unit == CHARACTERS and common.get(gap or "", 0) > 0.05 * sum(common.values()):
            raise InputError(_NO_BOUNDARY.format("has spaces between its words"))
        own = {text.lower() for text in labels.texts}
        if unit == PIECES or (unit == WORDS and _share(common, lambda token: token.lower() in own) < 0.8):
            raise InputError(_NO_BOUNDARY.format("is one of words or subwords"))
    if unit == PIECES and tokenizer.name != "sentencepiece":
        way = "train it with one" if tokenizer.subwords else "give it its own with `dirigram convert --tokenizer`"
        raise InputError(
            "the model's subwords are not the labels, so it needs a SentencePiece tokenizer to split words with; "
            f"{way}, or use a model of words or characters"
        )
    tokens = {token.lstrip(VISIBLE_SPACE): weight for token, weight in common.items() if token != gap}
    check_spelling(labels, tokens, "the model's tokens", tokenizer)
    return unit


def _has_subwords(labels: Labels, tokenizer: Tokenizer, common: Mapping[str, float]) -> bool:
    """Whether the labels are the model's tokens. The model may lack some only because its text did."""
    if not (labels.are_subwords or VISIBLE_SPACE in labels.names):
        return False
    names = {tokenizer.token(name): 1.0 for name, letters in zip(labels.names, labels.letters, strict=True) if letters}
    return _share(common, names.__contains__) > 0.95 and _share(names, tokenizer.can_give) > 0.95


def normalised(tokenizer: Tokenizer | None, text: str) -> str:
    """Letters as the model's vocabulary has them."""
    return tokenizer.token(text.lower() if tokenizer.lowercase else text) if tokenizer else text


def _sampled(parts: Parts) -> dict[str, float]:
    """Counts of characters in text that the model makes up. Its unigrams are continuation counts, and far flatter."""
    table = parts.backoff.table
    batches = table.sample(table.empty_state, 20, np.random.default_rng(0), 1.0, 25)
    counts = Counter(np.concatenate(list(batches)).tolist())
    return {parts.words.word(token): count for token, count in counts.items() if token > UNK}


def _share(weights: Mapping[str, float], test: Callable[[str], bool]) -> float:
    """The share of the weight that passes the test. Punctuation and numbers count only if there is nothing else."""
    tokens = [token for token in weights if any(map(str.isalpha, token))] or list(weights)
    return sum(weights[token] for token in tokens if test(token)) / (sum(map(weights.__getitem__, tokens)) or 1)


def check_spelling(labels: Labels, weights: Mapping[str, float], what: str, tokenizer: Tokenizer | None = None) -> None:
    """Refuse words of which the labels can spell less than half, by weight."""
    alphabet = "".join(normalised(tokenizer, text) for text in labels.texts)
    if labels.have_bytes or not weights or (share := _share(weights, set(alphabet).issuperset)) >= 0.5:
        return
    advice = "they must have the same alphabet and case"
    for case in "lower", "upper":
        if _share(weights, set(getattr(alphabet, case)()).issuperset) >= 0.5:
            advice = f"they differ in case, which [label.{case}() for label in labels], or --case {case}, would mend"
            break
    missed = [word for word in weights if any(map(str.isalpha, word)) and not set(alphabet).issuperset(word)]
    example = f" (not {missed[0]!r:.40})" if missed else ""
    raise InputError(f"the labels can spell only {share:.0%} of {what}{example}; {advice}")
