"""`dirigram.train`."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from dirigram.checks import check_flags, whole_number
from dirigram.errors import InputError
from dirigram.formats.atomic import check_destination
from dirigram.formats.endings import DGM, format_named
from dirigram.formats.kenlm.style import Quantize, style_for
from dirigram.formats.overwriting import protected
from dirigram.ids import MAX_ORDER
from dirigram.lm.budgets import Folder, Memory, beside, budgeted
from dirigram.lm.building import Design, build
from dirigram.lm.checks import check_client
from dirigram.lm.files import check_compact, save_parts, saved_at
from dirigram.lm.model import LanguageModel
from dirigram.lm.needs import check_exportable
from dirigram.lm.options import (
    VocabularySpec,
    check_baseline,
    check_concentration,
    check_cutoffs,
    check_sampling,
    check_vocabulary,
    read_validation,
)
from dirigram.lm.parts import Parts
from dirigram.runtime.kernel_cache import compiling_ahead
from dirigram.shards.corpus import read_corpus
from dirigram.shards.workspace import open_workspace
from dirigram.smoothing.choosing import LEARNED
from dirigram.smoothing.learned.warming import warm_up
from dirigram.smoothing.names import DEFAULT_SMOOTHING, SMOOTHINGS
from dirigram.text.blocks import Piece
from dirigram.text.files import FilePath
from dirigram.text.reading import Text, split_text, text_size
from dirigram.text.tokenizers import Tokenizer, TokenizerSpec, get_tokenizer
from dirigram.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from dirigram.lm.counts import Counts


def train(
    text: "Text | Counts",
    order: int | None = None,
    smoothing: str = DEFAULT_SMOOTHING,
    *,
    tokenizer: TokenizerSpec = None,
    lowercase: bool = False,
    split_sentences: bool = False,
    concentration: float | Sequence[float] | None = None,
    discount: float | Sequence[float] | None = None,
    sweeps: int | None = None,
    seed: int | None = None,
    k: float | None = None,
    eos: bool = True,
    unk: bool = True,
    vocabulary: VocabularySpec = None,
    lexicon: VocabularySpec = None,
    cutoffs: Sequence[int] | None = None,
    validation: Text | None = None,
    prior: Any = None,
    classes: bool = False,
    open_vocabulary: bool = False,
    encoding: str = "utf-8",
    field: str | None = None,
    output: FilePath | None = None,
    counts: bool = True,
    compact: bool = False,
    structure: str | None = None,
    quantize: Quantize = None,
    memory: int | str | None = None,
    temp_dir: FilePath | None = None,
    client: Any = None,
) -> LanguageModel:
    """Train an n-gram language model.

    Args:
        text: A file name; or an iterable of sentences, token lists or `pathlib.Path`s; or a table with `field`; or
            `Counts`. A file has a sentence on each line, and may be compressed.
        order: The longest n-gram, from 1 to 32. By default 5, or that of the counts.
        smoothing: "learned" is Kneser-Ney with corrections learned on held-out text. "kneser-ney" gives KenLM's
            probabilities, and trains fastest. "pitman-yor" is sampled, and "dirichlet" has no discount. "witten-bell",
            "add-k" and "mle" are the textbook baselines.
        tokenizer: "whitespace" (the default), "words" to split off punctuation, "chars", a SentencePiece or Hugging
            Face tokenizer or its file, or a `Segmenter`. The model stores it.
        lowercase: Lower-case all text, in training and in every later query.
        split_sentences: Split lines into sentences, in training and in every later query.
        concentration: Fixes those of "dirichlet" or "pitman-yor": one number, or one for each order, unigrams first.
        discount: Fixes those of "pitman-yor", in the same way.
        sweeps: Of the Gibbs sampler of "pitman-yor"; by default 100.
        seed: Of that sampler; by default 0.
        k: What "add-k" adds to each count; by default 1.
        eos: For a baseline: whether the end of a sentence is an outcome.
        unk: For a baseline: whether `<unk>` is an outcome.
        vocabulary: A list of words, a file of words, or how many of the commonest to keep. Others count as `<unk>`.
        lexicon: The same, but other words are cut out afterwards, as by `LanguageModel.restricted`.
        cutoffs: For each order, drop n-grams seen this often or less, as `lmplz --prune` does.
        validation: Text like that which the model will score, to learn from beside held-out blocks. It is not counted.
        prior: A language model or its file, to draw on where the text is thin; or a dict of word frequencies; or a
            base measure over strings.
        classes: Mix in models of word classes, which predict better and score more slowly.
        open_vocabulary: Give every spelling a probability, instead of one for all unknown words.
        encoding: That of the files.
        field: The column or JSON field that holds the text.
        output: A file to save the model in, as by `LanguageModel.save`, which is sooner than saving afterwards.
        counts: Keep the counts, which updates and intervals need.
        compact: Make a compact model, of about 2 bytes for each n-gram.
        structure: Of a KenLM file as `output`: "probing" (the default), "trie" or "array-trie".
        quantize: The bits of each number in a KenLM trie.
        memory: The most memory to use, such as "4G". By default, what is available.
        temp_dir: The folder for what does not fit.
        client: A `distributed.Client`, to train on a Dask cluster.

    Returns:
        The model. The same text and options give the same model on one platform, on any number of threads.

    Examples:
        >>> import dirigram as dg
        >>> lm = dg.train(["the cat sat", "the cat ran", "a dog sat"], order=2)
        >>> lm.predict("the", k=1)[0][0]
        'cat'
    """
    source: Any = text
    from_counts = hasattr(type(text), "_for_training")  # so that training on text need not import `Counts`
    order = whole_number("the order", (source.order if from_counts else 5) if order is None else order, 1, MAX_ORDER)
    if from_counts:
        order, tokenizer = source._for_training(order, tokenizer, lowercase, split_sentences, client)
    if smoothing not in SMOOTHINGS:
        raise InputError(f"unknown smoothing {smoothing!r}: choose {', '.join(SMOOTHINGS)}")
    if classes not in (True, False):
        raise InputError(f"classes is True or False, not {classes!r}: their number follows from the size of the text")
    check_flags(open_vocabulary=open_vocabulary, counts=counts, eos=eos, unk=unk)
    check_client(client)
    check_compact(compact, output)
    style = style_for(output, structure, quantize)
    source, validation, vocabulary, lexicon, tokenizer = protected(
        output, source, validation, vocabulary, lexicon, tokenizer
    )
    concentrations = check_concentration(concentration, order, smoothing)
    thresholds = check_cutoffs(cutoffs, order)
    splitter = get_tokenizer(tokenizer, lowercase, split_sentences)
    is_named = tokenizer is not None or lowercase or split_sentences
    splitter, frequencies, measure, background = _checked_prior(prior, splitter, is_named, vocabulary, memory)
    unsampled = {"classes": classes, "a language model as the prior": background, "a cluster": client is not None}
    distil_for = format_named(output) if classes and output is not None and format_named(output) != DGM else None
    edits = _Edits(distil_for, check_vocabulary(lexicon, splitter, encoding), compact)
    design = Design(
        tokenizer=splitter,
        order=order,
        smoothing=smoothing,
        concentration=concentrations,
        vocabulary=check_vocabulary(vocabulary, splitter, encoding),
        cutoffs=thresholds,
        frequencies=frequencies,
        measure=measure,
        background=background,
        classes=bool(classes),
        is_open=bool(open_vocabulary) or measure is not None,
        keep_counts=bool(counts) and not any(edits),
        baseline=check_baseline(smoothing, k, eos, unk),
        sampled=check_sampling(smoothing, order, unsampled, concentration, discount=discount, sweeps=sweeps, seed=seed),
    )
    _check_design(design, eos and unk, from_counts, validation is not None)
    if output is not None:
        _check_output(design, output, memory)
        folder = check_destination(output).parent  # unlike /tmp, it is shared with workers
        temp_dir = folder if temp_dir is None and client is not None else beside(output, temp_dir)
    directly = output is not None and design.is_plain and format_named(output) == DGM and not any(edits)
    pieces = None if from_counts else split_text(source, splitter, encoding=encoding, field=field)
    held_out = None if validation is None else split_text(validation, splitter, encoding=encoding, field=field)

    parts = _estimated(design, source, pieces, held_out, output if directly else None, memory, temp_dir, client)
    parts = _edited(parts, edits, encoding, memory, temp_dir)
    if output is not None and not directly:
        save_parts(parts, output, style=style)
    return LanguageModel(parts if output is None else saved_at(parts, output))


def _estimated(
    design: Design,
    source: Any,
    pieces: Iterator[Piece] | None,
    held_out: Iterator[Piece] | None,
    output: FilePath | None,
    memory: Memory,
    temp_dir: Folder,
    client: Any,
) -> Parts:
    """Read the `pieces` of a text, or else take `source` as counts, and build the model."""
    order, smoothing = design.order, design.smoothing
    ahead = compiling_ahead(warm_up) if smoothing == DEFAULT_SMOOTHING else nullcontext()
    with open_workspace(memory, temp_dir, client) as workspace, ahead:
        if pieces is None:
            words, corpus = source.words, source._listed(workspace).lowered(order)
        else:
            words, corpus = read_corpus(pieces, workspace, text_size(source))
        held_out_text = None if held_out is None else read_validation(held_out)
        return build(design, words, corpus, held_out_text, output)


class _Edits(NamedTuple):
    """What is done to the model once it is estimated, in this order. Each loses the counts."""

    distil_for: str | None  # the format of a file that cannot hold classes
    lexicon: Vocabulary | int | None
    compact: bool


def _edited(parts: Parts, edits: _Edits, encoding: str, memory: Memory, temp_dir: Folder) -> Parts:
    if edits.distil_for:
        from dirigram.lm.distilling import distilled

        warnings.warn(f"{edits.distil_for} cannot hold classes, so they are distilled into its n-grams", stacklevel=3)
        parts = distilled(parts)
    if edits.lexicon:
        from dirigram.lm.lexicons import restricted

        parts = restricted(parts, edits.lexicon, encoding)
    if edits.compact:
        from dirigram.lm.compacting import compact_parts

        with budgeted(memory, temp_dir, len(parts.words)):
            parts = compact_parts(parts)
    return parts


def _checked_prior(
    prior: Any, tokenizer: Tokenizer, is_named: bool, vocabulary: VocabularySpec, memory: Memory
) -> tuple[Tokenizer, Any, Any, Any]:
    """As `check_prior`, which is slow to import."""
    if prior is None:
        return tokenizer, None, None, None
    from dirigram.lm.prior import check_prior

    return check_prior(prior, tokenizer, {"vocabulary": vocabulary is not None, "memory": memory is not None}, is_named)


def _check_design(design: Design, has_markers: bool, from_counts: bool, has_validation: bool) -> None:
    """Refuse options that do not go together. `has_markers` says that both `</s>` and `<unk>` are outcomes."""
    needs_text = design.classes or design.background
    if has_validation and not needs_text and (design.smoothing not in LEARNED or design.concentration):
        raise InputError("validation text is for learning hyperparameters, and these options leave none to learn")
    if not (has_markers or design.is_plain):
        raise InputError("eos=False and unk=False do not go with classes, an open vocabulary or a model as the prior")
    if from_counts and needs_text:
        raise InputError("classes and a language model as the prior need the text itself, not its counts")


def _check_output(design: Design, output: FilePath, memory: int | str | None) -> None:
    """Refuse, before training, what the file could not hold."""
    if format_named(output) != DGM:
        check_exportable(format_named(output), design.classes and design.is_open, design.is_open)
        if design.classes and memory is not None:
            raise InputError(
                f"classes are distilled for {format_named(output)}, which cannot keep to memory= (--memory); "
                "train to .dgm, and use lm.distilled().save(path), or `dirigram convert --distil`"
            )
    if design.measure is not None:
        from dirigram.spelling.speller import saved_name

        saved_name(design.measure)
