"""What each operation needs of a model, and the refusal if the model lacks it. Each names a call that works."""

import warnings

from dirigram.backoff.model import Backoff
from dirigram.errors import InputError
from dirigram.lm.parts import Parts
from dirigram.text.tokenizers import Tokenizer

_WITHOUT_COUNTS = (
    "it comes from ARPA or KenLM, mixing, pruning, a change of words, cut-offs, incomplete counts or "
    "a language model as the prior, or was saved compact or without counts"
)


def check_exportable(file_format: str, has_classes: bool, is_open: bool) -> None:
    """Other programs' files hold one table and no more."""
    if has_classes and not is_open:
        raise InputError(
            f"{file_format} cannot hold a model with classes; save it as .dgm. For a back-off model that keeps much "
            "of their gain, use lm.distilled().save(path), or `dirigram convert --distil`; for one without them, "
            "lm.backoff.save(path), or `dirigram convert --backoff`"
        )
    if is_open:
        call, option = ("closed.distilled()", "distil") if has_classes else ("closed", "backoff")
        raise InputError(
            f"{file_format} cannot hold an open vocabulary; save it as .dgm. For the model in which <unk> stands for "
            f"all new words, use lm.{call}.save(path), or `dirigram convert --{option}`"
        )


def warn_of_tokenizer(parts: Parts, file_format: str, path: object) -> None:
    if parts.tokenizer != Tokenizer():
        lost = f"{file_format} has no place for the tokenizer ({parts.tokenizer.description})"
        warnings.warn(f"{lost}, so {path} expects text in tokens", stacklevel=5)


def plain(parts: Parts, purpose: str) -> Backoff:
    """The model, if it is one table and no more."""
    if parts.classes or parts.speller:
        raise InputError(
            f"{purpose} needs a plain back-off model, not one of the kind {parts.kind!r}; "
            "use lm.backoff, or `dirigram convert --backoff`"
        )
    return parts.backoff


def check_counts(parts: Parts, purpose: str, totals_suffice: bool = False) -> None:
    if not (parts.backoff.counts if totals_suffice else "count" in parts.backoff.counts):
        raise InputError(
            f"{purpose} need the training counts, which this model lacks: {_WITHOUT_COUNTS}. "
            "Ask a model that is trained on the text with the default options, and kept as .dgm"
        )


def check_updatable(parts: Parts) -> None:
    training = parts.backoff.training
    if training is None or "count" not in training.counts:
        prior = "lm.closed, or what `dirigram convert --backoff` writes" if parts.speller else "this model"
        if parts.backoff.table.info().get("format", "").endswith("probing"):
            prior = "the ARPA file that it was built from"
        raise InputError(
            f"this model cannot be updated, because it lacks the full counts of its text: {_WITHOUT_COUNTS}. "
            f"Train on the new text with prior= (--prior) set to {prior}"
        )
    if "tables" in training.counts:
        raise InputError(
            "a pitman-yor model cannot be updated, because new text changes the seating of the old. Train on both texts"
        )
    if training.base is not None and training.frequencies is None and not parts.speller:
        raise InputError("this model is part of an open-vocabulary model, which has its prior; update that model")
