"""The methods of a language model that score text."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

import numpy as np

from dirigram.ids import BOS, EOS, UNK
from dirigram.lm import lines
from dirigram.lm.checks import check_ends
from dirigram.lm.distributing import model_map, travelling
from dirigram.lm.evaluation import (
    Evaluation,
    Totals,
    document_sums,
    perplexity_of,
    sentence_batches,
    sentence_sums,
    summarise,
    totals,
)
from dirigram.lm.parts import Parts
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import parallel_map
from dirigram.text.blocks import Piece
from dirigram.text.files import FilePath
from dirigram.text.reading import Text, split_text, text_size
from dirigram.text.sentences import Sentence, document_bytes, sentence_spans

if TYPE_CHECKING:
    from dirigram.lm.adaptation import Adapter

_PIECE_BYTES = 1 << 20
_NOT_A_LINE = AttributeError, ValueError  # a list of tokens, or a fault that the general path names


def _piece_totals(parts: Parts, piece: Piece) -> tuple[Totals, int]:
    data = piece.read().data
    ids = parts.words.encode(data)
    return totals(ids, parts.score(ids, data)[0], parts.characters(ids, data)), piece.size


class Scoring:
    parts: Parts

    @cached_property
    def _score(self) -> Callable[..., float]:
        score = lines.bind_score(self.parts, _GeneralScoring(self.parts).score, Scoring.score.__doc__)
        if type(self).score is Scoring.score:  # later calls go straight to it
            vars(self).setdefault("score", score)
        return score

    @cached_property
    def _line_total(self) -> Callable[[bytes, int], float]:
        return lines.bind(lines.total, self.parts, math.nan)

    @cached_property
    def _line_tokens(self) -> Callable[[bytes, int], list[tuple[float, int, bool]]]:
        return lines.bind(lines.tokens, self.parts, [])

    def _sentence(self, sentence: Sentence, bos: bool, eos: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ids, scores and n-gram lengths of a document's tokens. A written `<s>` or `</s>` counts as asked for."""
        check_ends(bos, eos)
        data = document_bytes([sentence], self.parts.tokenizer)[0]
        bos, eos = bos or data.split()[:1] == [b"<s>"], eos or data.split()[-1:] == [b"</s>"]
        ids = self.parts.words.encode(data)
        ids = (ids if len(ids) else np.array([BOS, EOS], np.uint32))[int(not bos) : None if eos else -1]
        logp, length = self.parts.score(ids, data)
        scored = ids != BOS
        return ids[scored], logp[scored], length[scored]

    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of a sentence.

        A string with line breaks is a document, whose score is the sum of those of its sentences.

        Args:
            sentence: A string, which the model's tokenizer splits, or a list of tokens.
            bos: Whether the start of a sentence is the first context.
            eos: Whether the end of the sentence is scored.

        Returns:
            The score, as KenLM gives it.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["the cat sat", "the cat ran", "a dog sat"], order=2)
            >>> lm.score("the cat sat") > lm.score("sat cat the")
            True
        """
        return self._score(sentence) if bos is eos is True else self._score(sentence, bos, eos)

    def full_scores(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> Iterator[tuple[float, int, bool]]:
        """Score a sentence token by token.

        Args:
            sentence: A string, which the model's tokenizer splits, or a list of tokens.
            bos: Whether the start of a sentence is the first context.
            eos: Whether the end of the sentence is scored.

        Returns:
            For each token: its log10 probability, the length of the n-gram that gave it, and whether it is unknown.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["the cat sat", "the cat ran", "a dog sat"], order=2)
            >>> [unknown for _, _, unknown in lm.full_scores("the okapi")]
            [False, True, False]
        """
        try:
            options = 0 if bos is eos is True else lines.options(sentence, bos, eos)
            if tokens := self._line_tokens(sentence.encode(), options):  # type: ignore[union-attr]
                return iter(tokens)
        except _NOT_A_LINE:
            pass
        ids, logp, length = self._sentence(sentence, bos, eos)
        return zip(logp.tolist(), length.tolist(), (ids == UNK).tolist(), strict=True)

    def perplexity(self, sentence: Sentence) -> float:
        """The perplexity of one sentence or document. The end of each sentence counts as a token.

        Args:
            sentence: A string, which the model's tokenizer splits, or a list of tokens.

        Returns:
            One over the geometric mean of the probabilities of its tokens.
        """
        try:
            if (value := self._line_total(sentence.encode(), lines.PERPLEXITY)) == value:  # type: ignore[union-attr]
                return value
        except _NOT_A_LINE:
            pass
        logp = self._sentence(sentence, True, True)[1]
        return perplexity_of(sum(logp.tolist()), len(logp))

    def _score_sentences(self, sentences: list[Sentence]) -> np.ndarray:
        data, firsts = document_bytes(sentences, self.parts.tokenizer)
        ids = self.parts.words.encode(data, keep_blank=True)
        return document_sums(ids, sentence_sums(ids, self.parts.score(ids, data)[0]), firsts)

    def score_batch(self, sentences: Iterable[Sentence], adapt: bool = False) -> np.ndarray:
        """Score many sentences, on all cores.

        Args:
            sentences: Strings or lists of tokens.
            adapt: Read them in order as one document, learning from each token after scoring it.

        Returns:
            An array with the `score` of each.
        """
        if adapt:
            return self.adapt().feed_sentences(sentences)
        return np.concatenate([np.empty(0), *parallel_map(self._score_sentences, sentence_batches(sentences))])

    def evaluate(
        self, text: Text, adapt: bool = False, *, encoding: str = "utf-8", field: str | None = None, client: Any = None
    ) -> Evaluation:
        """The perplexity of a whole text.

        Args:
            text: In any form that `dirigram.train` takes, except counts.
            adapt: Learn from each token after scoring it. Each file or record starts afresh.
            encoding: That of the files.
            field: The column or JSON field that holds the text.
            client: A `distributed.Client`, to share the work on a Dask cluster.

        Returns:
            An object with `perplexity`, `perplexity_known` (without unknown words), `tokens`, `oov`, `sentences`,
            `log10_probability` and, for an open vocabulary, `bits_per_character`.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["the cat sat", "the cat ran", "a dog sat"], order=2)
            >>> result = lm.evaluate(["the dog sat", "a cow ran"])
            >>> result.tokens, result.oov
            (8, 1)
        """
        tokenizer = self.parts.tokenizer
        pieces = split_text(text, tokenizer, encoding=encoding, field=field, piece_bytes=_PIECE_BYTES, scored=True)
        if adapt:
            from dirigram.lm.adaptation import adapted_totals

            results = adapted_totals(self.parts, pieces, client)
        else:
            results = model_map(self.parts, _piece_totals, pieces, client)
        sums = []
        with progress(description="scoring", total=text_size(text), unit="B") as bar:
            for piece_sums, size in results:
                sums.append(piece_sums)
                bar.update(size)
        return summarise(sums)

    def score_documents(
        self,
        texts: Text,
        *,
        field: str | None = None,
        adapt: bool = False,
        skip_bad: bool = False,
        output: FilePath | None = None,
        output_field: str = "perplexity",
        encoding: str = "utf-8",
        client: Any = None,
    ) -> dict[str, Any] | None:
        """Score each document of a collection, as for filtering a corpus by perplexity.

        Args:
            texts: strings, dicts, a table or files. Each string, row or line of plain text is a document.
            field: the column that holds the text. Dots lead into nested fields. For JSON Lines the default is "text".
            adapt: learn from each document while scoring it.
            skip_bad: give a bad row no scores and the cause in a column "error", and go on.
            output: a .jsonl, .csv, .tsv or .parquet file to write the rows to as they are scored.
            output_field: the name of the perplexity's column. Any other name also starts those of the other scores.
            encoding: that of text files.
            client: a Dask client to share the work.

        Returns:
            A dict of columns: the fields of the input, and "perplexity", "log10_probability", "tokens" (words and
            sentence ends) and "oov" (unknown words). With `output`, None.

        Examples:
            >>> import dirigram as dg
            >>> table = dg.train(["a b", "b a"]).score_documents(["a b\\nb a", "a x"])
            >>> table["tokens"].tolist(), table["oov"].tolist()
            ([6, 3], [0, 1])
        """
        from dirigram.lm.documents import Naming, score_documents

        naming = Naming(field, output_field, skip_bad)
        return score_documents(self.parts, texts, naming, encoding, adapt, output, client)

    def tokenize(self, text: str) -> list[tuple[str, int, int]]:
        """The tokens that the model makes of a text, and where each came from.

        Args:
            text: a sentence or a document.

        Returns:
            ``(token, start, end)`` for each token. The token is spelled as in the vocabulary, and ``text[start:end]``
            is what was written. The ends of sentences are not listed.

        Examples:
            >>> import dirigram as dg
            >>> dg.train(["It fell."], tokenizer="words", lowercase=True).tokenize("It  FELL.")
            [('it', 0, 2), ('fell', 4, 8), ('.', 8, 9)]
        """
        return [span for sentence in sentence_spans(text, self.parts.tokenizer) for span in sentence]

    def adapt(self, new_words: bool = False, *, saved: "FilePath | None" = None) -> "Adapter":
        """An adapter, which learns from a document or from a user as it is fed. This model does not change.

        Args:
            new_words: Also learn and offer words outside the vocabulary.
            saved: A file that `Adapter.save` wrote, to go on from. It may have been learned with another model that
                has the same tokenizer.
        """
        from dirigram.lm.adaptation import Adapter

        return Adapter(self.parts, new_words, saved)


class _GeneralScoring(Scoring):
    """`score` for any arguments. It stands apart from the model, which a method of its own would keep in a cycle."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts

    def __reduce__(self) -> tuple[Any, ...]:
        return _GeneralScoring, (travelling(self.parts),)

    @wraps(Scoring.score)
    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        try:
            options = 0 if bos is eos is True else lines.options(sentence, bos, eos)
            total = self._line_total(sentence.encode(), options)  # type: ignore[union-attr]
        except _NOT_A_LINE:
            total = math.nan
        return total if total == total else float(sum(self._sentence(sentence, bos, eos)[1].tolist()))
