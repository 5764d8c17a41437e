"""`dirigram.Counts`."""

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dirigram.backoff.recipe import Recipe
from dirigram.checks import whole_number
from dirigram.counts.lists import CountList
from dirigram.counts.rows import ShardedRows
from dirigram.errors import InputError
from dirigram.formats.count_file import read_counts, write_counts
from dirigram.formats.endings import LANGUAGE_MODEL_ENDINGS
from dirigram.ids import BOS, EOS, MAX_ORDER, UNK
from dirigram.lm.budgets import Memory
from dirigram.lm.checks import check_reachable, misfit
from dirigram.shards.corpus import read_corpus
from dirigram.shards.workspace import Workspace, open_workspace
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.tables.links import find_node
from dirigram.text.files import FilePath, display_name
from dirigram.text.reading import Text, split_text, text_size
from dirigram.text.sentences import Sentence, sentence_tokens
from dirigram.text.tokenizers import Tokenizer, TokenizerSpec, get_tokenizer, utf8
from dirigram.text.vocabulary import CAPITAL_UNK, Vocabulary, VocabularyBuilder, united


class Counts:
    """How often each n-gram of a text occurs. `dirigram.train` takes counts in place of the text.

    Counts add with `+`, and `counts["of the"]` is one count. Each sentence starts with `<s>` and ends with `</s>`.

    Attributes:
        order: The length of the longest n-grams.
        sizes: The number of distinct n-grams of each length.

    Examples:
        >>> import dirigram as dg
        >>> counts = dg.Counts.from_text(["a b a", "a b"], order=2)
        >>> counts["a b"], counts["<s> a"], (counts + counts)["a"]
        (2, 2, 6)
        >>> dg.train(counts, smoothing="mle").prob("a")
        1.0
    """

    def __init__(
        self, words: Vocabulary, tokenizer: Tokenizer, listed: CountList, budget: tuple[Memory, FilePath | None]
    ) -> None:
        self.words, self.tokenizer, self._budget = words, tokenizer, budget
        self._trie, self._count, self._is_complete = listed.trie, listed.count, listed.is_complete
        self.order = listed.trie.order
        self.sizes = [int(np.count_nonzero(listed.counts)), *listed.trie.sizes[1:]]

    @classmethod
    def from_text(
        cls,
        text: Text,
        order: int = 5,
        *,
        tokenizer: TokenizerSpec = None,
        lowercase: bool = False,
        split_sentences: bool = False,
        encoding: str = "utf-8",
        field: str | None = None,
        memory: Memory = None,
        temp_dir: FilePath | None = None,
    ) -> "Counts":
        """Count the n-grams of a text.

        Args:
            text: A file, or an iterable of sentences or Paths, as for `dirigram.train`.
            order: The longest n-gram, from 1 to 32.
            tokenizer: How lines are split into words. A model trained on these counts keeps it.
            lowercase: Whether the text is lower-cased first.
            split_sentences: Whether each line is split into sentences first.
            encoding: That of the files.
            field: The text's field in JSON Lines.
            memory: The most memory to use, such as "4G", also when these counts are added or saved.
            temp_dir: The folder for what does not fit in memory.

        Returns:
            The counts of all n-grams up to that order.
        """
        order = whole_number("the order", order, 1, MAX_ORDER)
        splitter = get_tokenizer(tokenizer, lowercase, split_sentences)
        pieces = split_text(text, splitter, encoding=encoding, field=field)
        with open_workspace(memory, temp_dir) as workspace:
            words, corpus = read_corpus(pieces, workspace, text_size(text))
            model = Recipe(words, splitter, order, KneserNey()).train(corpus)  # a model holds its counts in a trie
            listed = CountList(model.table.listed("counting").trie, model.counts["count"], True, workspace)
        return cls(words, splitter, listed, (memory, temp_dir))

    @classmethod
    def read(
        cls,
        path: FilePath | Iterable[FilePath],
        order: int | None = None,
        *,
        encoding: str = "utf-8",
        memory: Memory = None,
        temp_dir: FilePath | None = None,
    ) -> "Counts":
        """Read lines of words, a tab and a count, as SRILM's `ngram-count -write` makes them.

        Lines may come in any order, and those of one n-gram add up. Orders and rare n-grams may be missing.

        Args:
            path: A file, which may be compressed, or several whose counts are added.
            order: Longer n-grams are dropped, once they have given their counts to any shorter ones that are missing.
            encoding: That of the files.
            memory: The most memory to use, such as "4G", also when these counts are added or saved.
            temp_dir: The folder for what does not fit in memory.

        Returns:
            The counts.
        """
        paths = [path] if isinstance(path, str | os.PathLike) else list(path)
        order = MAX_ORDER if order is None else whole_number("the order", order, 1, MAX_ORDER)
        with open_workspace(memory, temp_dir) as workspace:
            builder, rows = VocabularyBuilder(), ShardedRows(workspace)
            for lines in (lines for each in paths for lines in read_counts(each, encoding)):
                ids = builder.add(lines.words)
                workspace.make_room(len(builder))
                for ngrams, counts in lines.rows:
                    rows.add(ids.take(ngrams), counts)
            if not rows.order:
                raise InputError(f"there are no counts in {', '.join(map(display_name, paths)) or 'no files'}")
            listed = CountList.from_rows(rows, len(builder), rows.order)
            words, listed = _with_our_markers(builder.build(), listed.lowered(min(order, listed.trie.order)))
        return cls(words, Tokenizer(), listed, (memory, temp_dir))

    def save(self, path: FilePath) -> None:
        """Write the counts in SRILM's layout.

        Args:
            path: It is compressed if it ends in `.gz`, `.bz2`, `.xz` or `.zst`. `-` is standard output.
        """
        if os.fspath(path).lower().endswith(LANGUAGE_MODEL_ENDINGS):
            raise InputError(f"{os.fspath(path)!r} is the name of a model; for that, use dirigram.train on the counts")
        with open_workspace(*self._budget) as workspace:
            workspace.make_room(len(self.words))
            write_counts(path, self.words, self._trie, self._count)

    def _listed(self, workspace: Workspace) -> CountList:
        """The counts in the form that the estimator takes."""
        workspace.make_room(len(self.words))
        return CountList(self._trie, self._count, self._is_complete, workspace)

    def _for_training(
        self, order: int, tokenizer: TokenizerSpec, lowercase: bool, split_sentences: bool, client: Any
    ) -> tuple[int, Tokenizer]:
        """The order and the tokenizer of a model of these counts."""
        if client is not None:
            raise InputError("counts are smoothed on one machine; use memory= (--memory) in place of a cluster")
        if order > self.order:
            warnings.warn(
                f"the longest n-grams in the counts have {self.order} words, so that is the order", stacklevel=3
            )
        asked = get_tokenizer(self.tokenizer if tokenizer is None else tokenizer, lowercase, split_sentences)
        if self.tokenizer == Tokenizer():  # a file names none
            check_reachable(self.words, asked, "the counts")
        elif asked != self.tokenizer:
            raise InputError(
                f"these counts were made with the tokenizer {self.tokenizer.description}, which the model keeps; "
                "leave out tokenizer=, lowercase= and split_sentences="
            )
        return min(order, self.order), asked

    def __repr__(self) -> str:
        return f"<dirigram counts of order {self.order} with {sum(self.sizes):,} n-grams>"

    def __getitem__(self, ngram: Sentence) -> int:
        written = map(bytes.decode, utf8(ngram).split()) if isinstance(ngram, str) else ngram
        tokens = sentence_tokens(written, self.tokenizer)
        if not 0 < len(tokens) <= self.order:
            raise InputError(f"these counts have n-grams of 1 to {self.order} words, and {ngram!r:.80} is not one")
        if not all(token in self.words.index for token in tokens):
            return 0
        node = find_node(self._trie, self.words.find(tokens))
        return 0 if node is None else int(self._count[node])

    __iter__ = None  # or Python would iterate by asking for counts[0]

    def __add__(self, other: Any) -> "Counts":
        return _added([self, other]) if isinstance(other, Counts) else NotImplemented

    def __radd__(self, other: Any) -> "Counts":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # as `sum` starts


def _added(terms: Sequence[Counts]) -> Counts:
    named = [term.tokenizer for term in terms if term.tokenizer != Tokenizer()]  # a file names none
    chosen = named[0] if named else Tokenizer()
    for term in terms:
        if term.tokenizer != chosen and (term.tokenizer in named or misfit(term.words, chosen)):
            ways = f"by {chosen.description} and by {term.tokenizer.description}"
            raise InputError(f"the counts split text differently: {ways}")
    words, budget = united(term.words for term in terms), max((term._budget for term in terms), key=any)
    with open_workspace(*budget) as workspace:
        workspace.make_room(len(words))
        lists = [(term._listed(workspace), words.find(term.words)) for term in terms]
        return Counts(words, chosen, CountList.added(lists, len(words), workspace), budget)


def _with_our_markers(words: Vocabulary, listed: CountList) -> tuple[Vocabulary, CountList]:
    """`<UNK>` is the unknown word, as in text. Some published lists have `<S>` and `</S>` in place of our markers."""
    capitals = {UNK: CAPITAL_UNK} | ({} if listed.counts[[BOS, EOS]].any() else {BOS: "<S>", EOS: "</S>"})
    found = {int(theirs): ours for ours, theirs in zip(capitals, words.find(capitals.values()), strict=True)}
    found.pop(UNK, None)
    if not found:
        return words, listed
    kept = words.select(np.delete(np.arange(len(words)), list(found)))
    new_ids = kept.find(words)
    new_ids[list(found)] = list(found.values())
    return kept, listed.mapped(new_ids, len(kept))
