"""Whether what a model has learned still suits after more text, and learning it again without the old text.

The old counts retell the old sentences, roughly in their order, and learning then goes as in training.
"""

from dataclasses import replace

import numpy as np

from dirigram.backoff.model import Backoff
from dirigram.backoff.recipe import Recipe
from dirigram.backoff.updating import counts_with
from dirigram.ids import BOS, EOS, UNK
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.choosing import Pilot, learn_from, learn_smoothing
from dirigram.smoothing.copies import copied_from_model, drawn_text
from dirigram.smoothing.dirichlet import DirichletSmoothing
from dirigram.smoothing.heldout import excerpt, repeated, sampled
from dirigram.smoothing.learned.rule import Learned
from dirigram.smoothing.rule import Smoothing
from dirigram.smoothing.trust import COPIED, GIVEN
from dirigram.tables.retelling import retold

_GROWTHS = 0.2, 0.5  # of the tokens that were learned from, in a small model and in a large one
_SMALL = 100_000  # tokens, which are quickly learned from
_LITTLE_GROWTH = 0.05
_JUDGED_TOKENS = 20_000
_COPIES = 0.03  # of all tokens
_STRANGE = 0.4  # log10 for each token, between the new text and the model's own sentences
_ERRORS = 4  # standard errors
_LITTLE_TEXT = 600  # tokens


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


def _growth(model: Backoff, corpus: Corpus) -> float:
    return (_old_tokens(model) + len(corpus)) / learned_on(model) - 1


def _is_little(model: Backoff, corpus: Corpus) -> bool:
    """Whether the new text can only check what was learned, being too short to learn from or to outdate it."""
    if model.table.order == 1:  # whose counts retell no sentences
        return True
    return len(corpus) < _LITTLE_TEXT and _growth(model, corpus) < _LITTLE_GROWTH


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
    has_grown = _growth(model, corpus) >= _GROWTHS[learned_on(model) > _SMALL]
    return not (has_grown or _adds_copies(model, corpus) or _is_strange(model, corpus))


def _checked(model: Backoff, recipe: Recipe, corpus: Corpus) -> Smoothing:
    """The recipe's networks, drawn back towards Kneser-Ney if that predicts a little new text clearly better."""
    if not (isinstance(recipe.smoothing, Learned) and recipe.smoothing.has_learned):
        return recipe.smoothing
    ids, nothing = _excerpt(corpus), Corpus.from_ids(np.array([BOS, EOS]), corpus.vocabulary_size)
    flags = (GIVEN | COPIED * (_seen(model, ids) | repeated(ids))).astype(np.uint8)
    counts = counts_with(model, nothing)
    return learn_from([Pilot(counts, ids, flags)], recipe.smoothing, recipe.base, counts.word_counts)


def _old_text(model: Backoff) -> np.ndarray:
    """The words that the retelling leaves over make a last sentence, or they would pass for a fixed vocabulary's."""
    count, size = model.counts["count"], len(model.words)
    ids = retold(model.table.listed("updating").trie, count)
    left = np.flatnonzero((count[:size] > 0) & (np.bincount(ids, minlength=size) == 0))
    return np.concatenate([ids, [BOS], left, [EOS]]) if len(left) else ids


def reconsidered(model: Backoff, recipe: Recipe, corpus: Corpus) -> tuple[Recipe, Corpus | None]:
    """The recipe for the model's text and a corpus; and, if it was learned again, the text that it was learned from."""
    unchanged = replace(recipe, learned_on=learned_on(model))
    if still_suits(model, corpus):
        return unchanged, None
    if _is_little(model, corpus):
        return replace(unchanged, smoothing=_checked(model, recipe, corpus)), None
    both = Corpus.from_ids(np.concatenate([_old_text(model), corpus.ids()]), corpus.vocabulary_size, corpus.workspace)
    if learns(recipe.smoothing):
        recipe = replace(recipe, smoothing=learn_smoothing(recipe.smoothing.name, both, recipe.order, recipe.base))
    return recipe, both
