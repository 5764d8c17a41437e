"""The counts behind a model, and the parts that one probability is made of."""

import re
from typing import Any

import numpy as np

from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.ids import BOS, UNK
from dirigram.lm.needs import check_counts
from dirigram.lm.parts import Parts
from dirigram.tables.families import family
from dirigram.tables.orders import Orders, matched_counts
from dirigram.text.sentences import Sentence, decoded

_MARKER = re.compile(r"\s?(?<!\S)(</?s>)(?!\S)\s?")


def _ngram(model: Parts, ngram: Sentence, longest: int) -> list[int] | None:
    """Its ids, or None if it has a word that the training text lacks."""
    check_counts(model, "count and followers")
    if isinstance(ngram, str | bytes):
        first, *rest = _MARKER.split(decoded(ngram))
        tokens = model.tokenizer.split_following(first) if first else []
        for marker, text in zip(rest[::2], rest[1::2], strict=True):
            tokens += [marker, *model.tokenizer.split_context(text)]
    else:
        tokens = model.context_tokens(ngram)
    if len(tokens) > longest:
        raise InputError(
            f"{tokens!r:.200} is {len(tokens)} tokens, and a model of order {model.backoff.table.order} has counts "
            f"for at most {longest} here; train with a higher order"
        )
    ids, training = list(map(model.id, tokens)), model.backoff.training
    missing = [token for token, word in zip(tokens, ids, strict=True) if word == UNK and token != "<unk>"]
    if missing and training and training.fixed_vocabulary and training.counts["count"][UNK]:
        raise InputError(f"{missing[0]!r:.60} is outside the model's fixed vocabulary, so it was counted as <unk>")
    return None if missing else ids


def count(model: Parts, ngram: Sentence) -> int:
    if (ids := _ngram(model, ngram, model.backoff.table.order)) is None:
        return 0
    table, counts = model.backoff.table.listed("count"), model.backoff.counts["count"]
    if not ids:
        return int(counts[BOS + 1 : table.vocabulary_size].sum())
    return int(matched_counts(table, counts, np.array(ids, np.uint32))[0][len(ids) - 1, -1])


def followers(model: Parts, context: Sentence, k: int | None) -> list[tuple[str, int]]:
    most = None if k is None else whole_number("k", k)
    if (ids := _ngram(model, context, model.backoff.table.order - 1)) is None:
        return []
    table = model.backoff.table.listed("followers")
    entries = family(table, ids)[1]
    words, counts = table.trie.last_words(entries), model.backoff.counts["count"][entries].astype(np.int64)
    best = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:most]
    return list(zip(map(model.words.word, words[best].tolist()), counts[best].tolist(), strict=True))


def prior_probabilities(model: Parts) -> np.ndarray | None:
    """The part of each unigram's probability that comes from the base, or None if the model does not say.

    A table does not store the base's weight, so the unigrams are smoothed again, for which the bigrams are enough.
    """
    from dirigram.counts.in_trie import TrieCounts
    from dirigram.smoothing.estimate import smooth_words, uniform_base
    from dirigram.smoothing.names import smoothing_from_tree

    training = model.backoff.training
    if training is None or "count" not in training.counts:
        return None
    table, smoothing = model.backoff.table, smoothing_from_tree(training.smoothing)
    given = uniform_base(len(model.words)) if training.base is None else training.base
    base, unigrams = smoothing.base(given), table.distribution(table.empty_state)
    counts = training.counts
    if (unseen := np.flatnonzero((counts["count"][: len(base)] == 0) & (base > 1e-30))).size:
        return base * (unigrams[unseen[0]] / base[unseen[0]])  # such a word has nothing else
    trie = table.listed("explain").trie.lowered(min(2, table.order))
    nodes = slice(sum(trie.sizes))
    bigrams = TrieCounts(trie, counts["count"][nodes], counts["repeats"][nodes] if "repeats" in counts else None)
    weight = smooth_words(bigrams, smoothing, given)[0].backoff[0]
    return np.minimum(base * weight, unigrams)


def _with_classes(model: Parts, ids: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, list[tuple[str, float]]]:
    """The word table's parts (the prior's, then each order's) as the gate weighs them, and the other components'."""
    from dirigram.classes.components import FIRST_CLASS, LONGER, UNKNOWN
    from dirigram.mixtures.gate import shares

    assert model.classes
    mixture = model.classes.mixture
    inputs = mixture.inputs(ids)
    share = shares(mixture.gate, inputs)
    found = (share * inputs.measure[-1]).tolist()
    components = np.clip(np.arange(len(parts)) - 1, 0, LONGER) if mixture.interpolated else LONGER
    others = [(f"{size} classes", found[FIRST_CLASS + k]) for k, size in enumerate(model.classes.info()["classes"])]
    return parts * share[components], others + [("new words", found[UNKNOWN])] * mixture.open_vocabulary


def explain(model: Parts, prior: np.ndarray | None, word: str, context: Sentence, bos: bool) -> dict[str, list[Any]]:
    context = context if isinstance(context, str | bytes) else model.context_tokens(context)  # it is read again
    token, *others = tokens = model.word_tokens(word, context)
    if others or token == "<s>":
        raise InputError(f"explain takes one token that can be predicted, and {word!r:.60} is {tokens!r:.200}")
    before, table = model.context_ids(context, bos), model.backoff.table
    ids, names = np.array([*before, model.id(token)], np.uint32), ["<s>", *model.context_tokens(context), token]
    longest, orders = min(len(ids), table.order), Orders.of(table, ids)

    parts = np.append(0, orders.shares()[:longest, -1] * 10 ** orders.logp[-1, -1])
    if prior is not None:
        parts[0] = parts[1] * min(prior[ids[-1]] / 10 ** orders.logp[0, -1], 1)
        parts[1] -= parts[0]
    counts: Any = [(None, None)] * longest
    if "count" in model.backoff.counts:
        both = matched_counts(table.listed("explain"), model.backoff.counts["count"], ids)
        counts = np.stack(both, axis=-1)[:, -1].tolist()
        parts[1:] *= [bool(own) or (prior is None and not k) for k, (own, _) in enumerate(counts[:longest])]
    parts, extra = _with_classes(model, ids, parts) if model.classes else (parts, [])

    rows = [(f"{k}-gram", " ".join(names[-k:]), *counts[k - 1], parts[k]) for k in range(longest, 0, -1)]
    rows += [(source, None, None, None, part) for source, part in [("prior", parts[0])] * (prior is not None) + extra]
    *columns, found = map(list, zip(*rows, strict=True))
    share = np.array(found) / (sum(found) or 1) + 0.0
    probability = share * model.prob(word, context, bos)  # a new word's spelling scales all parts alike
    headings = "source", "ngram", "count", "context_count", "probability", "share"
    return dict(zip(headings, [*columns, probability.tolist(), share.tolist()], strict=True))
