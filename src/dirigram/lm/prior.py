"""What `train(prior=...)` takes."""

import json
import math
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from dirigram.backoff.frequencies import Frequencies
from dirigram.backoff.model import Backoff
from dirigram.distributions.base_measure import BaseMeasure
from dirigram.distributions.categorical import Categorical
from dirigram.errors import InputError
from dirigram.ids import BOS
from dirigram.lm.checks import common_tokenizer
from dirigram.lm.distilling import one_table
from dirigram.lm.loading import load_language_model
from dirigram.lm.model import LanguageModel
from dirigram.text.files import FilePath, read_lines
from dirigram.text.sentences import token_string
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.word_lists import listed_vocabulary


class Prior(NamedTuple):
    """The tokenizer to train with, and one of the three kinds of prior."""

    tokenizer: Tokenizer
    frequencies: Frequencies | None = None
    measure: BaseMeasure | None = None
    background: Backoff | None = None


def check_prior(prior: Any, tokenizer: Tokenizer, conflicts: Mapping[str, bool], named: bool) -> Prior:
    """`conflicts` says, for each option that cannot go with a language model as the prior, whether it is set.

    Unless the tokenizer was `named` by the caller, that of a language model takes its place.
    """
    if isinstance(prior, str | os.PathLike):
        prior = _read(prior)
    if isinstance(prior, LanguageModel):
        for option in filter(conflicts.get, conflicts):
            raise InputError(f"{option}= (--{option}) cannot be combined with a language model as the prior")
        background = one_table(prior.parts, "a prior")
        return Prior(common_tokenizer([background], tokenizer if named else None), background=background)
    if isinstance(prior, Categorical) and prior.labels and prior.p.ndim == 1:
        prior = dict(zip(prior.labels, prior.p.tolist(), strict=True))
    if isinstance(prior, Mapping):
        return Prior(tokenizer, frequencies=_frequencies(prior, tokenizer))
    if isinstance(prior, BaseMeasure) and isinstance(prior.rvs(random_state=0), str):
        return Prior(tokenizer, measure=prior)
    raise InputError(
        "a prior is a mapping from word to frequency, a base measure over strings such as a MarkovChain, "
        f"or a language model, not {prior!r:.80}"
    )


def _frequencies(listed: Mapping[Any, Any], tokenizer: Tokenizer) -> Frequencies:
    for word, weight in listed.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise InputError(f"the prior frequency of {word!r:.80} must be a number, 0 or more, not {weight!r:.80}")
    spellings = [token_string(word, tokenizer) for word, weight in listed.items() if weight]
    words = listed_vocabulary(spellings)
    weights = np.bincount(words.find(spellings), [float(weight) for weight in listed.values() if weight], len(words))
    weights[BOS] = 0  # it is never predicted
    if not weights.any():
        raise InputError("the prior lists no word with a frequency above 0")
    return Frequencies(words, weights / weights.max())


def _read(path: FilePath) -> LanguageModel | BaseMeasure:
    """A model file, or a Markov chain as the JSON of its `to_tree`."""
    if not os.fspath(path).lower().endswith(".json"):
        return load_language_model(path)
    from dirigram.processes.markov_chain import MarkovChain

    text = "\n".join(read_lines(path))
    try:
        return MarkovChain.from_tree(json.loads(text))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a Markov chain as MarkovChain.to_tree gives it ({error!r:.200})") from None
