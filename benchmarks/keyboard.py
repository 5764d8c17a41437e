"""Keystrokes that three suggestions save, and the time of one completion, beside KenLM scoring every candidate."""

import time
from bisect import bisect_left
from heapq import nlargest

import numpy as np
import sentencepiece
from harness import SCRATCH, compare, comparison_header, corpus, duration, header, parse_options, race, row, text_lines

import dirigram as dg

OFFERS = 3
SENTENCES = 100  # typed, from the middle of the test text
HISTORY = 5000  # sentences before those, which the user model has learned
MODELS = {
    "words": {"order": 5},
    "classes": {"order": 5, "classes": True},
    "characters": {"order": 7, "tokenizer": "chars", "smoothing": "kneser-ney"},
    "subwords": {"order": 5, "smoothing": "kneser-ney"},
}


def typed(model, sentences, learn=None):
    """The share of keystrokes saved, and each call's text and seconds. Taking an offer costs a key and adds a space."""
    keys = letters = 0
    texts, seconds = [], []
    for sentence in sentences:
        text = ""
        for word in sentence.split():
            size = 0
            while size < len(word) and any(map(str.isalnum, word)):
                texts.append(text + word[:size])
                start = time.perf_counter()
                offers = model.complete(texts[-1], OFFERS)
                seconds.append(time.perf_counter() - start)
                if word in dict(offers):
                    break
                size += 1
            keys += 1 + (size if any(map(str.isalnum, word)) else len(word))
            letters, text = letters + len(word) + 1, f"{text}{word} "
        if learn:
            learn([sentence])
    return 1 - keys / letters, texts, seconds


def report(name, model, sentences, learn=None):
    for text in "", "a quic":  # the indexes are made at the first call
        model.complete(text)
    saved, texts, seconds = typed(model, sentences, learn)
    row(name, f"{saved:.1%}", *map(duration, (np.median(seconds), np.mean(seconds), np.quantile(seconds, 0.99))))
    return texts


def trained(name, text):
    options = MODELS[name]
    if name == "subwords":
        settings = {"vocab_size": 4000, "model_type": "bpe", "input_sentence_size": 100_000, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(input=text, model_prefix=SCRATCH / "pieces", **settings)
        options = options | {"tokenizer": SCRATCH / "pieces.model"}
    return dg.train(text, **options)


def against_kenlm(lm, texts, repeats):
    """KenLM has no such call, so its users score each word that has the prefix."""
    import kenlm

    lm.save(path := SCRATCH / "words.bin")
    peer, words = kenlm.Model(str(path)), sorted(word for word in lm.vocabulary[2:] if any(map(str.isalnum, word)))

    def complete(text):
        *context, prefix = text.split(" ")
        state, following = kenlm.State(), kenlm.State()
        peer.BeginSentenceWrite(state)
        for word in context[-lm.order :]:
            peer.BaseScore(state, word, following)
            state, following = following, state
        candidates = words[bisect_left(words, prefix) : bisect_left(words, prefix + "\U0010ffff")]
        return nlargest(OFFERS, candidates, key=lambda word: peer.BaseScore(state, word, following))

    texts = texts[:100]
    agreed = sum(complete(text) == [word for word, _ in lm.complete(text, OFFERS)] for text in texts)
    sides = (lambda: list(map(complete, texts)), 1), (lambda: [lm.complete(text, OFFERS) for text in texts], 1)
    comparison_header("KenLM")
    compare(f"a completion; {agreed} of {len(texts)} answers agree", *race(*sides, repeats=repeats, per=len(texts)))


def main():
    options = parse_options(__doc__, list(MODELS), corpus="books")
    text, test = corpus(f"{options.corpus}/train.txt"), text_lines(options.corpus, "test")
    first = min(HISTORY, len(test) // 2)
    history, sentences = test[:first], test[first : first + SENTENCES]
    header("Model", "Keystrokes saved", "Median", "Mean", "99th percentile")
    report("word frequencies alone", dg.train(text, 1, "kneser-ney"), sentences)
    for name in sorted(options.sections, key="words".__eq__):
        lm = trained(name, text)
        texts = report(name, lm, sentences)
        user = lm.adapt(new_words=True)
        user.learn(history)
        report(f"{name}, adapted", user, sentences, user.learn)
    if "words" in options.sections:
        against_kenlm(lm, texts, options.repeats)


if __name__ == "__main__":
    main()
