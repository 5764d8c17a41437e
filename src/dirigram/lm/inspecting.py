"""The methods of a language model that look inside it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dirigram.lm.parts import Parts
from dirigram.text.files import FilePath
from dirigram.text.reading import Text
from dirigram.text.sentences import Sentence

if TYPE_CHECKING:
    from dirigram.lm.surprisal import Surprisals


class Inspecting:
    parts: Parts

    @cached_property
    def _surprisals(self) -> Surprisals:
        from dirigram.lm.surprisal import Surprisals

        return Surprisals(self.parts)

    def surprisal(
        self,
        texts: Text,
        *,
        field: str | None = None,
        unit: str = "word",
        entropy: bool = True,
        level: float | None = None,
        eos: bool = False,
        output: FilePath | None = None,
        encoding: str = "utf-8",
    ) -> dict[str, Any] | None:
        """How unexpected each word of some texts is, in bits.

        Args:
            texts: One string, or strings, dicts, a table or files. Each string, row or line is one item.
            field: The column that holds the text.
            unit: "word" gives a row to all that stands between spaces, and "token" to each of the model's tokens.
            entropy: Add the entropy of the prediction at the row's first token. This is slow for a model with classes.
            level: Add "low" and "high", the sampling interval of the surprisal at this level, such as 0.9.
            eos: Add a row for the end of each sentence.
            output: A .csv, .tsv, .jsonl or .parquet file to write the rows to as they are made.
            encoding: That of text files.

        Returns:
            A dict of columns, or None with `output`: the input's other fields, "item" (counted from 0), "word", its
            "start" and "end" in the text, "surprisal", "entropy" and "unknown". If the input has a field of one of
            these names, it stays, and the new column's name starts with "lm_".

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["It fell.", "It rose."], 2, "kneser-ney", tokenizer="words")
            >>> table = lm.surprisal("It sank.")
            >>> table["word"], table["unknown"].tolist()
            (['It', 'sank.'], [False, True])
        """
        from dirigram.formats.overwriting import protected
        from dirigram.formats.row_files import write_rows
        from dirigram.lm.documents import joined
        from dirigram.lm.surprisal import SurprisalOptions, as_texts

        (texts,) = protected(output, as_texts(texts))
        batches = self._surprisals.rows(texts, SurprisalOptions(unit, entropy, level, eos), field, encoding)
        if output is None:
            table = joined(batches)
            return table | {
                name: table[name].tolist() for name in ("word", "lm_word") if hasattr(table.get(name), "dtype")
            }
        write_rows(batches, output)
        return None

    def count(self, ngram: Sentence) -> int:
        """How often an n-gram occurs in the training text.

        Args:
            ngram: Text or tokens, at most as many as the order. `<s>` and `</s>` stand for the ends of a sentence.
                The empty n-gram counts all words and sentence ends.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["raced past the barn", "past the gate"], 3)
            >>> lm.count("past the"), lm.count("<s> past")
            (2, 1)
        """
        from dirigram.lm.explaining import count

        return count(self.parts, ngram)

    def followers(self, context: Sentence = "", k: int | None = 5) -> list[tuple[str, int]]:
        """The tokens that follow a context in the training text.

        Args:
            context: As for `count`, and shorter than the order.
            k: How many to give; None for all.

        Returns:
            Each token with its count after the context, the most frequent first.
        """
        from dirigram.lm.explaining import followers

        return followers(self.parts, context, k)

    @cached_property
    def _prior(self) -> np.ndarray | None:
        from dirigram.lm.explaining import prior_probabilities

        return prior_probabilities(self.parts)

    def explain(self, word: str, context: Sentence = "", bos: bool = True) -> dict[str, list[Any]]:
        """Where the probability of one token comes from.

        Args:
            word: A token.
            context: The words before, as a string or a list of tokens.
            bos: Whether the context starts a sentence.

        Returns:
            A dict of columns, with a row for each order, for the prior and for each set of classes: "source", the
            "ngram", its "count" and its "context_count" in the training text, the row's part of the "probability",
            and that part as a "share". The parts add up to `prob`, and the shares to 1. A model without counts has
            None for them, and its prior is inside the row of order 1.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["raced past the barn", "past the gate"], 3, "kneser-ney")
            >>> table = lm.explain("the", "raced past")
            >>> table["source"], table["count"]
            (['3-gram', '2-gram', '1-gram', 'prior'], [1, 2, 2, None])
        """
        from dirigram.lm.explaining import explain

        return explain(self.parts, self._prior, word, context, bos)
