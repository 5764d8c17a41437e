"""The decoding of one utterance, whose frames may come in several parts."""

from typing import Any, NamedTuple

import numpy as np

from dirigram.decoding.frames import LINKS, PREFIXES, Search, drop_dead_links, finish, history, read_frames
from dirigram.decoding.hotwords import BETWEEN_WORDS
from dirigram.decoding.labels import Labels
from dirigram.decoding.prefixes import LINK, PREFIX, Scorer
from dirigram.errors import InputError
from dirigram.search.beam import enlarged, new_beam, new_index

_FIRST_LINKS = 1 << 12
_FEWEST_LABELS = 16  # in a frame, a beam tries as many labels as it is wide, but no fewer than these


class Word(NamedTuple):
    """A word that was heard from frame `start` up to, but not including, frame `end`."""

    text: str
    start: int
    end: int


class Hypothesis(NamedTuple):
    """A transcript, whose `score` is `acoustic + alpha * ln(10) * lm + bonus`.

    Attributes:
        text: The transcript.
        score: What the decoder ranks by.
        acoustic: The natural logarithm of its probability in the acoustic model, summed over alignments.
        lm: Its log10 probability in the language model.
        bonus: `beta` for each word, plus the weights of its hotwords, less what its unknown words cost beyond `lm`.
        words: Each word with its frames.
    """

    text: str
    score: float
    acoustic: float
    lm: float
    bonus: float
    words: list[Word]


class Stream:
    """An utterance that is decoded as it arrives. `CTCDecoder.stream` makes one, for use by one thread at a time."""

    def __init__(
        self, labels: Labels, scorer: Scorer, state: tuple[int, ...], width: int, threshold: float, k: int, owner: Any
    ) -> None:
        self._labels, self._scorer, self._k = labels, scorer, k
        self._owner = owner  # of the memory at the scorer's addresses
        likely = np.empty(min(len(labels), max(width, _FEWEST_LABELS)), np.int64)
        room = width * (len(likely) + 1) + 1
        beam, spare = new_beam(PREFIX, room, state), new_beam(PREFIX, width, state)
        empty = beam.hypotheses[0]
        empty["voiced"], empty["label"], empty["hot"] = -np.inf, labels.blank, BETWEEN_WORDS
        counts = np.array([1, 1, 0])
        self._search = Search(beam, spare, new_index(room), counts, np.empty(len(labels)), likely, threshold, k)
        self._links = np.zeros(max(_FIRST_LINKS, 4 * width), LINK)

    def feed(self, logits: Any) -> None:
        """Read more frames: an array of logits or log probabilities, with a row for each frame."""
        frames, search = checked_frames(logits, self._labels), self._search
        while len(frames := frames[read_frames(self._scorer, search, self._links, frames) :]):
            search.counts[LINKS] = drop_dead_links(self._links, search.beam.hypotheses[: search.counts[PREFIXES]])
            if 2 * search.counts[LINKS] > len(self._links):
                self._links = enlarged(self._links, 2 * len(self._links))

    @property
    def partial(self) -> str:
        """The best transcript so far. Its last word may be unfinished, and later frames may change any of it."""
        return self._labels.transcript(self._history(self._search.beam.hypotheses[0])["label"].tolist())

    @property
    def text(self) -> str:
        """The best transcript if the utterance ends here."""
        return self._labels.transcript(self._ended_history(self._ended()[0])["label"].tolist())

    def hypotheses(self) -> list[Hypothesis]:
        """The best transcripts if the utterance ends here, best first, with their scores and the times of words."""
        found: dict[str, Hypothesis] = {}
        for prefix in self._ended():
            words = self._words(prefix)
            text = self._labels.separator.join(word.text for word in words)
            bonus = prefix["bonus"] + self._scorer.weights.scale * prefix["shares"]
            scores = map(float, (prefix["score"], prefix["acoustic"], prefix["lm"], bonus))
            found.setdefault(text, Hypothesis(text, *scores, words))  # type: ignore[call-arg,arg-type]
            if len(found) == self._k:
                break
        return list(found.values())

    def _ended(self) -> np.ndarray:
        arguments = self._scorer, self._search, self._links
        count = finish(*arguments, False) or finish(*arguments, True)
        return self._search.spare.hypotheses.take(self._search.lookup.ranking[:count])

    def _history(self, prefix: Any) -> np.ndarray:
        return history(self._links, int(prefix["link"]))

    def _ended_history(self, prefix: Any) -> np.ndarray:
        """Without a last word that the lexicon does not allow."""
        links, size, spellings = self._history(prefix), int(prefix["size"]), self._scorer.language.spellings
        while size > 0:
            label, links = links[-1]["label"], links[:-1]
            size -= spellings.letter_bounds[label + 1] - spellings.letter_bounds[label]
        return links

    def _words(self, prefix: Any) -> list[Word]:
        labels, links = self._labels, self._ended_history(prefix)
        ends = [*self._history(prefix)["parent_end"].tolist()[1:], int(prefix["end"])]
        words: list[list[Any]] = []
        between = True
        for label, start, end in zip(links["label"].tolist(), links["start"].tolist(), ends, strict=False):
            between |= labels.opens[label]
            if letters := labels.letters[label]:
                if between:
                    words.append([b"", start, end])
                words[-1][0] += letters
                words[-1][2], between = end, False
        return [Word(letters.decode(errors="replace"), start, end) for letters, start, end in words]


def checked_frames(logits: Any, labels: Labels) -> np.ndarray:
    """Contiguous float32. Probabilities, which are told by their sums, become their logarithms."""
    if hasattr(logits, "detach"):  # PyTorch's
        logits = logits.detach().cpu().float().numpy()
    try:
        given = np.asarray(logits)
    except ValueError:
        raise InputError("the frames differ in length; for several utterances, use decode_batch") from None
    if given.dtype.kind not in "fiu":
        raise InputError(f"the frames must be an array of numbers, not {logits!r:.60}")
    if given.ndim != 2 or given.shape[1] != len(labels):
        raise InputError(_wrong_shape(given.shape, labels))
    frames = np.require(given, np.float32, ["C", "W", "A"])
    if not len(frames):
        return frames
    top, lowest = frames.max(), frames.min()
    if not top < np.inf:
        frame = np.flatnonzero(~(frames < np.inf).all(axis=1))[0]
        raise InputError(f"frame {frame} holds {'NaN' if np.isnan(frames[frame]).any() else 'infinity'}")
    if lowest == -np.inf and len(empty := np.flatnonzero((frames == -np.inf).all(axis=1))):
        raise InputError(f"frame {empty[0]} gives every label a probability of 0")
    if lowest >= 0 and top <= 1 and np.allclose(frames.sum(axis=1), 1, atol=0.01):
        with np.errstate(divide="ignore"):
            return np.log(frames)
    return frames


def _wrong_shape(shape: tuple[int, ...], labels: Labels) -> str:
    hint = ""
    if len(shape) == 3:
        hint = "; for several utterances, use decode_batch"
    elif len(shape) == 2 and labels.blank_is_added and shape[1] == len(labels) - 1:
        hint = "; no label is a known name of the blank, so give its column as blank= (--blank)"
    elif len(shape) == 2 and shape[0] == len(labels):
        hint = "; transpose it"
    return f"an utterance has the shape (frames, {len(labels)}), with a column for each label, not {shape}{hint}"
