"""Seeded text in a made-up language, with what models learn from real text: word classes, phrases and topics."""

import random
from itertools import accumulate

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeioué"]
_CLASSES = 12
_DOCUMENT = 25  # sentences that share a topic


class Language:
    """A Markov chain over classes, whose words follow Zipf's law. Two seeds share words but not their use."""

    def __init__(self, seed, words=3000):
        self.random = random.Random(seed)
        spelling = random.Random(0)
        stems = list(dict.fromkeys("".join(spelling.choices(_SYLLABLES, k=2 + n % 2)) for n in range(words)))
        self.members = [[stem + "nrstlkmdpgxh"[kind] for stem in stems[kind::_CLASSES]] for kind in range(_CLASSES)]
        for members in self.members:
            self.random.shuffle(members)
        self.zipf = list(accumulate(rank**-1.2 for rank in range(1, len(stems))))
        self.moves = [[self.random.random() ** 6 for _ in range(_CLASSES)] for _ in range(_CLASSES)]
        self.phrases = {}  # from a word to the class and word that often follow it

    def _word(self, kind):
        members = self.members[kind]
        return self.random.choices(members, cum_weights=self.zipf[: len(members)])[0]

    def _sentence(self, topic):
        words, kind = [], 0
        for _ in range(self.random.randint(4, 16)):
            chance = self.random.random()
            if words and words[-1] in self.phrases and chance < 0.3:
                kind, word = self.phrases[words[-1]]
            else:
                kind = self.random.choices(range(_CLASSES), self.moves[kind])[0]
                word = topic[kind] if chance > 0.9 else self._word(kind)
                if words:
                    self.phrases.setdefault(words[-1], (kind, word))
            words.append(word)
        return " ".join(words)

    def lines(self, count):
        """The next `count` sentences, starting with a new document."""
        lines = []
        while len(lines) < count:
            topic = [self.random.choice(members) for members in self.members]
            lines += [self._sentence(topic) for _ in range(_DOCUMENT)]
        return lines[:count]


def log_lines(count, seed):
    """A program's log: a few templates filled with numbers, so that nearly every n-gram recurs."""
    draw = random.Random(seed)
    templates = ["INFO worker {} finished job {} in {} ms"] * 8 + ["WARN worker {} retries job {} after {} s"]
    return [
        draw.choice(templates).format(draw.randint(1, 8), draw.randint(1, 100), draw.randint(1, 50))
        for _ in range(count)
    ]
