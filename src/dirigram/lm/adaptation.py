"""Adapting a trained model to the text that it is reading: a document, or all that one user types."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.formats.container import ModelTree, refusing_damage
from dirigram.ids import BOS, EOS, UNK
from dirigram.lm import user_files
from dirigram.lm.completer import Request
from dirigram.lm.distributing import model_map, travelling
from dirigram.lm.evaluation import Totals, document_sums, sentence_batches, sentence_sums, totals
from dirigram.lm.memory import AdapterMemory, Prepared, spelling_of, trained_tokens, with_spelling
from dirigram.lm.parts import Parts
from dirigram.lm.paths import Paths
from dirigram.lm.searchable import Searchable
from dirigram.mixtures.adapted import AdaptedPredictor
from dirigram.runtime.threads import parallel_map
from dirigram.text.blocks import Piece, TextBlock, drop_blank, without_blank
from dirigram.text.files import FilePath
from dirigram.text.reading import Text, split_text
from dirigram.text.sentences import Sentence, document_bytes, token_string

_PIECE_BYTES = 1 << 18


def _prepare(model: Parts, ids: np.ndarray, data: bytes, learns_words: bool) -> Prepared:
    new_words = model.words.unknown_words(data) if learns_words and UNK in ids else []
    return Prepared(trained_tokens(model, ids), new_words, spelling_of(model, new_words))


def prepare_block(model: Parts, block: TextBlock) -> tuple[Prepared, np.ndarray]:
    """For `Adapter.observe`: the block without its blank lines, and where in that its documents start."""
    ids, documents = drop_blank(model.words.encode(block.data, keep_blank=True), block.documents)
    return _prepare(model, ids, block.data, bool(model.speller)), documents


def _prepare_piece(model: Parts, piece: Piece) -> tuple[Prepared, np.ndarray, int, int]:
    prepared, documents = prepare_block(model, block := piece.read())
    return prepared, documents, model.characters(prepared.tokens.word, block.data), piece.size


def adapted_totals(model: Parts, pieces: Iterable[Piece], client: Any = None) -> Iterator[tuple[Totals, int]]:
    """Each piece's sums and size. Every document starts afresh."""
    memory = AdapterMemory(model)
    for prepared, documents, characters, size in model_map(model, _prepare_piece, pieces, client):
        yield totals(prepared.tokens.word, memory.observe(prepared, documents.tolist()), characters), size


class Adapter(Paths):
    """A model that learns from the text that it is fed, and remembers it; `lm.adapt()` makes it. Scores are log10.

    The trained model never changes, so any number of adapters can share it. One adapter serves one thread, though
    any number may score with it while none feeds it.

    Examples:
        >>> import dirigram as dg
        >>> user = dg.train(["I see you", "I see it"], 2).adapt(new_words=True)
        >>> _ = user.feed_sentences(["I see Zelda"])
        >>> [word for word, _ in user.complete("I see Z")]
        ['Zelda']
    """

    def __init__(self, model: Parts, new_words: bool = False, saved: FilePath | None = None) -> None:
        self.parts, self._memory = model, AdapterMemory(model)
        self._learns_words = bool(new_words or model.speller)
        self.observe = self._memory.observe
        if saved is not None:
            tree = user_files.read_user_model(saved, model.tokenizer.description)
            with refusing_damage(saved):
                self.__setstate__(tree)

    def __repr__(self) -> str:
        return f"<adapter of a {self.parts.kind} model>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Adapter, (travelling(self.parts),), user_files.memory_tree(self._memory, self._learns_words)

    def __setstate__(self, tree: ModelTree) -> None:
        self._learns_words |= bool(tree["new_words"])
        user_files.fill_memory(self._memory, tree, self._learns_words)

    @property
    def predictor(self) -> AdaptedPredictor:
        """For compiled searches, which step it as a table. Its ids are the model's, and then those of `new_words`."""
        return self._memory.predictor

    @property
    def new_words(self) -> dict[str, int]:
        """The words outside the vocabulary that it remembers, each with its id. Learning may change the ids."""
        return self._memory.new_words.offered(punctuation=True)

    @property
    def searchable(self) -> Searchable:
        """What compiled searches need of this model, as it now is."""
        shares = partial(spelling_of, self.parts) if self._learns_words else None
        return Searchable(self.parts, self.predictor, self.new_words, shares)

    def save(self, path: FilePath) -> None:
        """Write what it has learned, without the trained model. `lm.adapt(saved=path)` goes on from there.

        Args:
            path: A name that ends in `.dgm`. The file holds the latest text word for word.
        """
        user_files.write_user_model(path, self._memory, self._learns_words)

    def reset(self) -> None:
        """Forget everything, to begin a new document."""
        self._memory.reset()

    def feed(self, word: str) -> float:
        """Score the next token, and then learn from it.

        Args:
            word: One token. `</s>` ends a sentence, and the next begins by itself.

        Returns:
            Its log10 probability before it was learned.
        """
        model = self.parts
        word = token_string(word, model.tokenizer)
        if (index := model.id(word)) == BOS:
            raise InputError("a sentence begins by itself; feed </s> to end the one before")
        ids = [each if each < len(model.words) else UNK for each in (*self._sentence(), index)]
        tokens = trained_tokens(model, np.array(ids, np.uint32)).part(len(ids) - 1, len(ids))
        new_words = [word] if index == UNK and self._learns_words else []
        return float(self.observe(Prepared(tokens, new_words, spelling_of(model, new_words)))[0])

    def feed_sentences(self, sentences: Iterable[Sentence]) -> np.ndarray:
        """Feed whole sentences, far faster than token by token. Returns the score of each.

        A blank line gets the trained model's score and teaches nothing, so the others score as in `evaluate`.
        """
        self._check_finished()
        scores = [np.empty(0)]
        for prepared, blank, ids, firsts in parallel_map(self._prepare_sentences, sentence_batches(sentences)):
            sums = np.full(len(blank), self.parts.step(self.parts.opening, "</s>")[0] if blank.any() else 0.0)
            if not blank.all():
                sums[~blank] = sentence_sums(prepared.tokens.word, self._observe_sentences(prepared))
            scores.append(document_sums(ids, sums, firsts))
        return np.concatenate(scores)

    def learn(self, text: Text, *, encoding: str = "utf-8", field: str | None = None) -> None:
        """Feed a whole text, such as a message that was sent or a file of earlier ones.

        Args:
            text: Any text that `dirigram.train` takes. A string is a path, so put a message in a list.
            encoding: That of a file.
            field: The text's field or column, in records or a table.
        """
        self._check_finished()
        model = self.parts
        for piece in split_text(text, model.tokenizer, encoding=encoding, field=field, piece_bytes=_PIECE_BYTES):
            if len(ids := model.words.encode(data := piece.read().data)):
                self._observe_sentences(_prepare(model, ids, data, self._learns_words))

    def undo(self, tokens: int = 1) -> None:
        """Take back the last tokens, exactly as though they had never been fed.

        Args:
            tokens: How many, `</s>` included. It can go back at least 65,536 places, and the start of a sentence
                takes one.
        """
        places = np.flatnonzero(self._memory.history.words != BOS)
        if count := whole_number("the number of tokens to undo", tokens, 0, len(places)):
            self._memory.rewind(int(places[-count]))

    def forget(self, text: Sentence) -> None:
        """Take a word or phrase out of all that it has learned, wherever it was fed.

        Args:
            text: A string, of which each sentence is a phrase, or a list of tokens. Case counts.
        """
        ids = self._encode(text)[0]
        sentences = np.split(ids, np.flatnonzero(ids == BOS))
        self._memory.forget([each[1:-1].tolist() for each in sentences if len(each) > 2])

    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of a sentence, given all that has been learned. Scoring learns nothing.

        Args:
            sentence: A string or a list of tokens.
            bos: Whether it starts a sentence.
            eos: Whether to score the sentence's end too.
        """
        ids, unknown, words = self._encode(sentence)
        logp = self.predictor.score(ids[int(not bos) : None if eos else -1])[0].astype(np.float64)
        if self._learns_words and words:
            places, spelling = np.flatnonzero(unknown) - (not bos), spelling_of(self.parts, words)
            logp[places] = np.where(ids[unknown] == UNK, logp[places] + spelling, with_spelling(logp[places], spelling))
        return float(logp.sum())

    def complete(
        self, text: str, k: int = 5, *, ignore_case: bool = False, punctuation: bool = False
    ) -> list[tuple[str, float]]:
        """Finish the word that is being typed, given all that has been learned. Completing learns nothing.

        Args:
            text: All that has been typed. Its last sentence is the context.
            k: The number of words to offer.
            ignore_case: Also offer words whose first letters differ from the typed ones in case.
            punctuation: Also offer `</s>` and tokens without a letter or digit.

        Returns:
            Whole words, the likeliest first, each with its probability.
        """
        return self.parts.completer.complete(self.predictor, text, k, ignore_case, punctuation, self._memory.new_words)

    def distribution(self) -> np.ndarray:
        """The probability of each word of the model's `vocabulary` as the next token. `<unk>` includes new words."""
        probabilities, size = self.predictor.distribution(self.predictor.state(self._sentence())), len(self.parts.words)
        probabilities[UNK] += probabilities[size:].sum()
        return probabilities[BOS + 1 : size] / probabilities[:size].sum()

    def predict(self, k: int = 5, prefix: str = "") -> list[tuple[str, float]]:
        """The `k` likeliest tokens to be fed next that start with `prefix`, new words among them. Never `<unk>`."""
        request, prefix = Request(whole_number("k", k), False, True), self.parts.tokenizer.token(prefix)
        return self.parts.completer.top(self.predictor, self._sentence(), prefix, request, self._memory.new_words)

    def _check_finished(self) -> None:
        if self._memory.sentence() not in ([], [BOS]):
            raise InputError("a sentence is unfinished; feed </s> before feeding whole sentences")

    def _observe_sentences(self, prepared: Prepared) -> np.ndarray:
        """The float32 score of each token. A prediction may have begun the first sentence already."""
        begun, tokens = len(self._memory.sentence()), prepared.tokens
        logp = self.observe(prepared._replace(tokens=tokens.part(begun, len(tokens.word))))
        return np.concatenate([np.zeros(begun), logp], dtype=np.float32)

    def _sentence(self) -> list[int]:
        """The context, after beginning a sentence if none is under way."""
        if context := self._memory.sentence():
            return context
        self._memory.history.read(trained_tokens(self.parts, np.array([BOS], np.uint32)))
        return [BOS]

    def _encode(self, sentence: Sentence) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """A sentence's ids, the mask of those outside the vocabulary, and the words there."""
        data = document_bytes([sentence], self.parts.tokenizer)[0]
        ids = self.parts.words.encode(data, keep_blank=True)
        unknown, words = ids == UNK, self.parts.words.unknown_words(data)
        ids[unknown] = list(map(self._memory.new_words.id, words))
        return ids, unknown, words

    def _prepare_sentences(self, sentences: list[Sentence]) -> tuple[Prepared, np.ndarray, np.ndarray, np.ndarray]:
        """The sentences that have words, the mask of the others, the ids of all, and the first of each string."""
        data, firsts = document_bytes(sentences, self.parts.tokenizer)
        ids = self.parts.words.encode(data, keep_blank=True)
        blank = ids[np.flatnonzero(ids == BOS) + 1] == EOS
        return _prepare(self.parts, without_blank(ids), data, self._learns_words), blank, ids, firsts
