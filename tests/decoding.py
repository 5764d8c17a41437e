"""Made-up acoustics and a Flashlight decoder, for the tests and the benchmark of the decoder adapters."""

import string

import numpy as np

LABELS = ["", " ", *string.ascii_lowercase]
BLANK, SILENCE = 0, 1


def spoken(sentence):
    """The words of a sentence that LABELS can spell, in lower case."""
    return " ".join(word for word in sentence.lower().split() if word.isascii() and word.isalpha())


def noisy_logits(sentence, generator, clarity=6.0):
    """Log probabilities for each character and a blank after it, so noisy that the language model matters."""
    path = [label for character in sentence + " " for label in (LABELS.index(character), BLANK)]
    logits = generator.normal(0, 1.5, (len(path), len(LABELS)))
    logits[np.arange(len(path)), path] += clarity
    return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


def flashlight_decoder(make_model, words, labels=LABELS, beam=30, threshold=25.0, tokens=None, weight=2.0, bonus=0.0):
    """A function from logits to (transcript, score), built as torchaudio's `ctc_decoder` builds its decoder."""
    from flashlight.lib.text import decoder as flashlight
    from flashlight.lib.text.dictionary import Dictionary

    columns = {label: column for column, label in enumerate(labels)}
    silence = columns.get("|", SILENCE)
    dictionary = Dictionary([*words, "<unk>"])
    model, trie = make_model(dictionary), flashlight.Trie(len(labels), silence)
    start = model.start(False)
    for index, word in enumerate(words):
        trie.insert([*map(columns.get, word), silence], index, model.score(start, index)[1])
    trie.smear(flashlight.SmearingMode.MAX)
    options = flashlight.LexiconDecoderOptions(
        beam, tokens or len(labels), threshold, weight, bonus, -np.inf, 0.0, False, flashlight.CriterionType.CTC
    )
    decoder = flashlight.LexiconDecoder(options, trie, model, silence, BLANK, len(words), [], False)

    def decode(logits):
        best = decoder.decode(logits.ctypes.data, *logits.shape)[0]
        return " ".join(words[index] for index in best.words if index >= 0), best.score

    return decode
