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


def flashlight_decoder(make_model, words, beam=30):
    """A function from logits to (transcript, score), built as torchaudio's `ctc_decoder` builds its decoder."""
    from flashlight.lib.text import decoder as flashlight
    from flashlight.lib.text.dictionary import Dictionary

    dictionary = Dictionary([*words, "<unk>"])
    model, trie = make_model(dictionary), flashlight.Trie(len(LABELS), SILENCE)
    start = model.start(False)
    for index, word in enumerate(words):
        trie.insert([*map(LABELS.index, word), SILENCE], index, model.score(start, index)[1])
    trie.smear(flashlight.SmearingMode.MAX)
    options = flashlight.LexiconDecoderOptions(
        beam, len(LABELS), 25.0, 2.0, 0.0, -np.inf, 0.0, False, flashlight.CriterionType.CTC
    )
    decoder = flashlight.LexiconDecoder(options, trie, model, SILENCE, BLANK, len(words), [], False)

    def decode(logits, keep_alive=model):
        best = decoder.decode(logits.ctypes.data, *logits.shape)[0]
        return " ".join(words[index] for index in best.words if index >= 0), best.score

    return decode
