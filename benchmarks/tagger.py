"""The tagger beside NLTK's TnT and perceptron and CRFsuite: UPOS on gold tokens, from lists in memory.

The last two train slowly, so they have one round, and `--quick` leaves them out.
"""

import random
import time
from functools import partial
from statistics import median

import pycrfsuite
from harness import (
    DIRIGRAM,
    SCRATCH,
    THREADS,
    Timing,
    clock,
    compare,
    comparison_header,
    corpus,
    duration,
    header,
    interleaved,
    parse_options,
    row,
    run,
)
from nltk.tag.perceptron import PerceptronTagger
from nltk.tag.tnt import TnT

import dirigram as dg
from dirigram.formats.conllu import read_columns
from dirigram.text.files import read_line_runs


def read_tagged(path):
    return [list(zip(*columns, strict=True)) for columns in read_columns(read_line_runs(path), str(path), "upos")]


def train_dirigram(treebank):
    return dg.Tagger.train(treebank).tag_sents


def train_tnt(treebank):
    tagger = TnT(C=True)
    tagger.train(treebank)
    return tagger.tag_sents


def train_perceptron(treebank):
    random.seed(0)
    tagger = PerceptronTagger(load=False)
    tagger.train(treebank)
    return tagger.tag_sents


def features(words):
    lower = ["<s>", *map(str.lower, words), "</s>"]
    return [
        [
            *("bias", f"word={this}", f"last={last}", f"next={following}"),
            *(f"title={word.istitle()}", f"upper={word.isupper()}", f"digit={word.isdigit()}"),
            *(f"suffix{size}={this[-size:]}" for size in (1, 2, 3, 4)),
            *(f"prefix{size}={this[:size]}" for size in (1, 2, 3)),
        ]
        for word, last, this, following in zip(words, lower, lower[1:], lower[2:], strict=False)
    ]


def train_crfsuite(treebank):
    trainer = pycrfsuite.Trainer(params={"c1": 0.05, "c2": 0.05, "max_iterations": 100}, verbose=False)
    for pairs in treebank:
        words, tags = zip(*pairs, strict=True)
        trainer.append(features(words), tags)
    trainer.train(str(SCRATCH / "crf"))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(SCRATCH / "crf"))
    return lambda sentences: [list(zip(words, tagger.tag(features(words)), strict=True)) for words in sentences]


def measure(train, treebank, gold):
    """Seconds to train and to tag a text that is new to the tagger; accuracy on all words and on unseen ones."""
    sentences, start = [[word for word, _ in pairs] for pairs in gold], time.perf_counter()
    tag = train(treebank)
    tag([["."]])  # whatever a tagger builds at its first use counts as training
    training = time.perf_counter() - start
    tagging = clock(partial(tag, sentences))
    known = {word for pairs in treebank for word, _ in pairs}
    results = [
        (found == expected, found[0] in known)
        for pairs, right in zip(tag(sentences), gold, strict=True)
        for found, expected in zip(pairs, right, strict=True)
    ]
    unseen = [correct for correct, seen in results if not seen]
    accuracy = sum(correct for correct, _ in results) / len(results)
    return training, tagging, accuracy, sum(unseen) / len(unseen)


def main():
    split = {"default": "test", "choices": ["dev", "test"]}
    options = parse_options(__doc__, ("en_ewt", "tr_imst"), repeats=7, split=split, quick={"action": "store_true"})
    fast = {"dirigram": train_dirigram, "NLTK TnT": train_tnt}
    slow = {} if options.quick else {"NLTK perceptron": train_perceptron, "CRFsuite": train_crfsuite}
    train_dirigram([[("a", "X")]])([["b"]])  # loads the kernels, as importing loads a peer's code
    for name in options.sections:
        paths = [corpus(f"{name}/{split}.conllu") for split in ("train", options.split)]
        treebank, gold = map(read_tagged, paths)
        header(name, "Accuracy", "On unseen words", "Tokens/s", "Training")
        seconds = {}
        for taggers, repeats in (fast, options.repeats), (slow, 1):
            jobs = (partial(measure, train, treebank, gold) for train in taggers.values())
            for label, rounds in zip(taggers, interleaved(*jobs, repeats=repeats), strict=True):
                training, tagging, accuracy, unseen = zip(*rounds, strict=True)
                seconds[label], rate = (training, tagging), sum(map(len, gold)) / median(tagging)
                row(label, f"{accuracy[0]:.2%}", f"{unseen[0]:.2%}", f"{rate:,.0f}", duration(median(training)))
        comparison_header("TnT")
        for place, (job, target) in enumerate([("training", 1), ("tagging", 12)]):
            theirs, ours = Timing(seconds["NLTK TnT"][place], 1), Timing(seconds["dirigram"][place], THREADS)
            compare(f"{name}, {job}", theirs, ours, target)
        header("Command", "Time (threads)", "Peak memory")
        model = SCRATCH / "tagger.dgm"
        for command in ("train", paths[0], "-o", model), ("tag", model, paths[1]):
            _, *runs = (run(DIRIGRAM, "tagger", *command) for _ in range(options.repeats + 1))  # the first may compile
            peak = f"{max(each.peak_bytes for each in runs) / 1e6:.0f} MB"
            row(f"tagger {command[0]}, {name}", Timing([each.seconds for each in runs], THREADS), peak)


if __name__ == "__main__":
    main()
