"""Whether what a model has learned still suits after more text, and learning it again without the old text.

The new text is held out as in training. Sentences that the old model draws stand in for held-out old text.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dirigram.backoff.model import Backoff
from dirigram.backoff.recipe import Recipe
from dirigram.backoff.updating import counts_with
from dirigram.counts.base import NgramCounts
from dirigram.ids import BOS, EOS, UNK
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.choosing import Pilot, held_out_tokens, learn_from
from dirigram.smoothing.copies import copied_from_model, drawn_text
from dirigram.smoothing.dirichlet import DirichletSmoothing
from dirigram.smoothing.heldout import Fold, excerpt, folds, repeated, sampled
from dirigram.smoothing.learned.rule import Learned
from dirigram.smoothing.rule import Smoothing
from dirigram.smoothing.trust import COPIED, GIVEN

_GROWTH = 1.5  # times the tokens that were learned from
_JUDGED_TOKENS = 20_000
_COPIES = 0.03  # of all tokens
_STRANGE = 0.4  # log10 for each token, between the new text and the model's own sentences
_ERRORS = 4  # standard errors
_LITTLE_TEXT = 600  # tokens
_PILOT_TOKENS = 3_000_000  # in all the pilots
_FEWEST_DRAWN = 0.1  # of the held-out tokens


def _own_ids(model: Backoff, ids: np.ndarray) -> np.ndarray:
    return np.where(ids < len(model.words), ids, np.uint32(UNK))


def _seen(model: Backoff, ids: np.ndarray) -> np.ndarray:
    return copied_from_model(_own_ids(model, ids), model.table)


def learned_on(model: Backoff) -> int:
    assert model.training is not None
    return model.training.learned_on or model.training.tokens


def _old_tokens(model: Backoff) -> int:
    assert model.training is not None
    return model.training.tokens


def learns(smoothing: Smoothing) -> bool:
    return isinstance(smoothing, Learned) or (isinstance(smoothing, DirichletSmoothing) and smoothing.has_learned)


def is_little(model: Backoff, corpus: Corpus) -> bool:
    """Whether the new text can only check what was learned, being too short to learn from or to outdate it."""
    return len(corpus) < _LITTLE_TEXT and _old_tokens(model) + len(corpus) < _GROWTH * learned_on(model)


def _excerpt(corpus: Corpus) -> np.ndarray:
    return excerpt(sampled(corpus, 2 * _JUDGED_TOKENS).ids(), _JUDGED_TOKENS)


def _is_strange(model: Backoff, corpus: Corpus) -> bool:
    """Whether the model predicts the text much worse, or much better, than the sentences that it draws."""
    floor = -np.log10(len(model.words)) - 1  # or unknown words, which the model hardly draws, would decide
    texts = _own_ids(model, _excerpt(corpus)), drawn_text(model.table, 200)
    new, usual = (model.table.score(text)[0][text != BOS].clip(floor) for text in texts)
    error = np.sqrt(usual.var() / len(usual) + max(new.var(), usual.var()) / len(new))
    return bool(abs(new.mean() - usual.mean()) >= max(_STRANGE, _ERRORS * error))


def _adds_copies(model: Backoff, corpus: Corpus) -> bool:
    most = _COPIES * (_old_tokens(model) + len(corpus))
    return len(corpus) > most and np.mean(_seen(model, ids := _excerpt(corpus)) | repeated(ids)) * len(corpus) > most


def still_suits(model: Backoff, corpus: Corpus) -> bool:
    has_grown = _old_tokens(model) + len(corpus) >= _GROWTH * learned_on(model)
    return not (has_grown or _adds_copies(model, corpus) or _is_strange(model, corpus))


def _pilots(model: Backoff, corpus: Corpus, tokens: int) -> Iterator[Pilot]:
    old, seen = _old_tokens(model), partial(_seen, model)
    share = min(max(old / (old + len(corpus)), _FEWEST_DRAWN), 0.5)
    count, splits = max(_PILOT_TOKENS // (old + len(corpus)), 1), []
    if len(corpus) >= _LITTLE_TEXT and (len(corpus) > 2 * old or _is_strange(model, corpus)):
        splits = list(folds(corpus, int(tokens * (1 - share)), None, seen, count))
    if not splits:  # the old text alone is a fair pilot, to which all of the new text is really new
        ids = excerpt(corpus.ids(), tokens // 2)
        splits = [
            Fold(
                Corpus.from_ids(np.array([BOS, EOS]), corpus.vocabulary_size), ids, COPIED * (seen(ids) | repeated(ids))
            )
        ]
    new = sum(int(np.count_nonzero(fold.flags & COPIED == 0)) for fold in splits)
    wanted = min(max(new * old / len(corpus), new * _FEWEST_DRAWN, old / 2), tokens * share)
    drawn = drawn_text(model.table, int(wanted * model.counts["count"][BOS] / old) + 1)
    turn = np.cumsum(drawn == BOS) % len(splits)
    for number, (rest, ids, flags) in enumerate(splits):
        own = drawn[turn == number]
        flags = np.concatenate([flags & COPIED | GIVEN, np.zeros(len(own))]).astype(np.uint8)
        yield Pilot(counts_with(model, rest), np.concatenate([ids, own]), flags)


def relearned(model: Backoff, recipe: Recipe, corpus: Corpus, counts: NgramCounts) -> Smoothing:
    """The smoothing for `counts`, which are the model's and the corpus's. `recipe` has the new words and base."""
    pilots = _pilots(model, corpus, held_out_tokens(recipe.smoothing.name, recipe.order))
    start, fitting = recipe.smoothing, not is_little(model, corpus)
    if fitting and isinstance(start, Learned):
        start = replace(start, discounts=())
    return learn_from(pilots, start.prepared(counts.counts_of_counts), recipe.base, counts.word_counts, fitting)
