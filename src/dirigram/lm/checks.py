"""Checks of the arguments of language models."""

from collections.abc import Iterable, Sequence
from typing import Any

from dirigram.backoff.model import Backoff
from dirigram.errors import InputError
from dirigram.ids import UNK
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import Vocabulary

_SAMPLED_WORDS = 1000
_LEAST_FIT = 0.9


def check_ends(bos: Any, eos: Any) -> None:
    if isinstance(bos, Iterable) or isinstance(eos, Iterable):
        raise InputError(
            "score takes a whole sentence, and its bos and eos are True or False; "
            "for a word after a context, as in nltk.lm, use prob(word, context, bos=False)"
        )


def common_tokenizer(models: Sequence[Backoff], asked: Tokenizer | None = None) -> Tokenizer:
    """The one tokenizer of all the language models, and of the caller if one is `asked` for.

    An ARPA file names none. A model that may come from one takes the others' tokenizer if its words could be tokens.
    """
    unnamed = [model for model in models if model.tokenizer == Tokenizer() and not model.training]
    named: list[Any] = [asked] * (asked is not None) + [model.tokenizer for model in models if model not in unnamed]
    # A model that knows words with curly apostrophes could not reach them if those were made straight.
    chosen = max(named, key=lambda tokenizer: getattr(tokenizer, "keeps_apostrophes", False), default=Tokenizer())
    for other in named:
        if other != chosen:
            second = f"another {other.name} model" if other.description == chosen.description else other.description
            raise InputError(f"the models split text differently: by {chosen.description} and by {second}")
    for model in unnamed:
        if word := misfit(model.words, chosen):
            raise InputError(
                f"the models split text differently: by {chosen.description}, and into words such as {word!r:.60}"
            )
    return chosen


def misfit(words: Vocabulary, tokenizer: Tokenizer) -> str | None:
    """One of the words that the tokenizer never gives, if they are too many for it to have split their text."""
    if tokenizer == Tokenizer() or not words.has_strings:
        return None
    sample = list(map(words.word, range(UNK + 1, len(words), len(words) // _SAMPLED_WORDS + 1)))
    misfits = [word for word in sample if not tokenizer.can_give(word)]
    return misfits[0] if len(misfits) > (1 - _LEAST_FIT) * len(sample) else None


def check_reachable(words: Vocabulary, tokenizer: Tokenizer, source: str) -> None:
    """Refuse to give n-grams a tokenizer under which no query would find them."""
    if word := misfit(words, tokenizer):
        raise InputError(
            f"the tokenizer ({tokenizer.description}) never gives many words of {source}, such as {word!r:.60}. "
            "Name the one that their text was split with, or train on the text itself"
        )


def check_client(client: Any) -> None:
    if client is not None and not hasattr(client, "get_executor"):
        raise InputError(f"client is a distributed.Client, such as Client(address) gives, not {client!r:.80}")
