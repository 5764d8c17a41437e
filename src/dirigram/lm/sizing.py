"""The best model whose compact file fits in a number of bytes."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from dirigram.backoff.model import Backoff
from dirigram.errors import InputError
from dirigram.formats.container import write_model
from dirigram.ids import UNK
from dirigram.lm.compacting import compact_parts
from dirigram.lm.parts import Parts
from dirigram.runtime.temporary import temporary_path
from dirigram.shards.budget import parse_size
from dirigram.tables.prune import pruner
from dirigram.tables.restricting import restrict

_LEAST_NGRAM_BYTES = 0.5  # a model with more n-grams than this allows is not tried whole
_NGRAM_BYTES = 2.7  # a first guess, for a pruned model
_WORD_BYTES = 6  # beside its spelling
_SPELLED_BYTES = 4  # for each byte of a word, with its part of a spelling model
_WORDS_SHARE = 0.4  # of the file. About here, the last word kept saves as many nats for each byte as the last n-gram.
_NEAR = 0.995  # a file this close to the limit ends the search
_STEPS = 8


def parse_file_size(size: str) -> int:
    if not re.fullmatch(r"\d+(\.\d*)? *([KMGT]I?)?B", size.strip().upper()):
        raise InputError(f"the size is a whole number of n-grams, or a file's size such as 20MB, not {size!r:.80}")
    return parse_size(size)


def compact_size(parts: Parts) -> int:
    """The bytes of the model's compact file."""
    with temporary_path(Path(tempfile.gettempdir())) as folder:
        folder.mkdir(0o700)
        write_model(path := folder / "trial.dgm", compact_parts(parts).to_tree())
        return path.stat().st_size


def fitted(parts: Parts, limit: int) -> Parts:
    """The model itself if it fits, or else its word table with the least useful words and n-grams gone."""
    table = parts.backoff.table
    if _LEAST_NGRAM_BYTES * sum(table.sizes) <= limit and compact_size(parts) <= limit:
        return parts
    most = min(len(parts.words) + int(2 * limit / _NGRAM_BYTES), sum(table.sizes))  # n-grams that might fit
    likeliest = np.argsort(-table.distribution(table.empty_state)[UNK + 1 :], kind="stable") + UNK + 1
    costs = np.diff(parts.words.offsets)[likeliest] * (_SPELLED_BYTES if parts.speller else 1) + _WORD_BYTES
    words = max(int(np.searchsorted(np.cumsum(costs), _WORDS_SHARE * limit)), 1)

    def most_words(source: Parts, least: int, most: int) -> Parts | None:
        return _largest(lambda count: _with_only(source, likeliest[:count]), least, most, limit)

    model = fewer = parts
    if words < len(likeliest):
        # Pruning in two steps loses next to nothing, and makes each trial of a vocabulary cheap.
        model = _pruner(parts)(most) if most < sum(table.sizes) else parts
        if best := most_words(model, words, len(likeliest)):  # they leave room for more
            return best
        fewer = _with_only(model, likeliest[:words])
    if best := _largest(_pruner(fewer), len(fewer.words), min(most, sum(fewer.backoff.table.sizes)), limit):
        return best
    unigrams = _pruner(model)(len(parts.words))
    if best := most_words(unigrams, 1, words):
        return best
    least = compact_size(_with_only(unigrams, likeliest[:1]))
    hint = "; lm.closed, or `dirigram convert --backoff`, leaves out its spelling model" if parts.speller else ""
    raise InputError(f"the size cannot be {limit:,} bytes: with one word, this model takes {least:,}{hint}")


def _pruner(parts: Parts) -> Callable[[int], Parts]:
    """From a number of n-grams to the model that keeps so many."""
    table = pruner(parts.backoff.table.listed("pruning"))
    return lambda size: Parts(Backoff(parts.words, parts.tokenizer, table(size)), speller=parts.speller)


def _with_only(parts: Parts, kept: np.ndarray) -> Parts:
    """The other words become unknown, and `<unk>` takes their probability."""
    ids = np.concatenate([np.arange(UNK + 1), np.sort(kept)])
    if len(ids) == len(parts.words):
        return parts
    words, table = parts.words.select(ids), restrict(parts.backoff.table.listed("pruning"), ids, as_unknown=True)
    speller = parts.speller and parts.speller.updated(words, np.ones(len(words), bool))
    return Parts(Backoff(words, parts.tokenizer, table), speller=speller)


def _largest(make: Callable[[int], Parts], least: int, most: int, limit: int) -> Parts | None:
    """The model for about the largest number in the range whose file fits, by the secant method, or None."""
    if most < least or (low_bytes := compact_size(best := make(least))) > limit:
        return None
    low, high, slope = least, most + 1, _NGRAM_BYTES
    last, last_bytes = least, low_bytes
    for _ in range(_STEPS):
        if high - low == 1 or low_bytes >= _NEAR * limit:
            break
        size = last + int(((1 + _NEAR) / 2 * limit - last_bytes) / slope)
        size = min(size, most) if low < min(size, most) < high else (low + high) // 2
        size_bytes = compact_size(model := make(size))
        slope = max((size_bytes - last_bytes) / (size - last), _LEAST_NGRAM_BYTES)
        last, last_bytes = size, size_bytes
        if size_bytes <= limit:
            low, low_bytes, best = size, size_bytes, model
        else:
            high = size
    return best
