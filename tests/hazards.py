"""Texts that can fool what a model learns on held-out text, and the promise that must hold for each.

A family of hazards takes a `Source` and yields a `Result` for each case. `benchmarks/safety.py` runs them on real
corpora, and the tests on made-up text.
"""

import random
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from made_up import log_lines

import dirigram as dg


class Promise(NamedTuple):
    text: str
    limit: float  # how much higher than the reference's the perplexity may be


DEFAULT = Promise("the default, against kneser-ney", 0.01)
CLASSES = Promise("classes, against kneser-ney", 0.01)
DIRICHLET = Promise("dirichlet, against dirichlet tuned on fresh text", 0.05)
PRIOR = Promise("prior=, against its background", 0.03)
CHAIN = Promise("a chain of priors, against all its text at once", 0.05)
MIX = Promise("a tuned mixture, against equal weights", 0.03)
UPDATE = Promise("an update, against retraining", 0.05)
UPDATE_KNESER_NEY = Promise("an update, against kneser-ney on both texts", 0.01)


class Source(NamedTuple):
    """Lists of lines. The first four are from one source, and none was copied from another."""

    train: list
    spare: list  # as many lines as `train`, where the corpus has them
    valid: list
    test: list
    foreign: list  # of another kind
    foreign_test: list


class Result(NamedTuple):
    promise: Promise
    case: str
    found: float
    reference: float

    @property
    def excess(self):
        return self.found / self.reference - 1

    @property
    def holds(self):
        return self.excess <= self.promise.limit


def compared(promise, case, model, reference, test):
    """Two perplexities over the same tokens.

    Models of the same words are compared with and without unknown words, and the worse outcome counts. Otherwise only
    the words that both know are scored, so a model gets no credit for the words that it adds.
    """
    if set(model.vocabulary) == set(reference.vocabulary):
        ours, theirs = model.evaluate(test), reference.evaluate(test)
        pairs = (ours.perplexity_known, theirs.perplexity_known), (ours.perplexity, theirs.perplexity)
        return max((Result(promise, case, *pair) for pair in pairs), key=lambda result: result.excess)
    scores = np.array([[token for line in test for token in each.full_scores(line)] for each in (model, reference)])
    known = ~scores[:, :, 2].any(axis=0)
    return Result(promise, case, *10 ** -scores[:, known, 0].mean(axis=1))


def kneser_ney(lines, order=5):
    return dg.train(lines, order, "kneser-ney")


def shuffled(items):
    return random.Random(0).sample(items, len(items))


def edited(lines):
    """Near copies: one word of each line gives way to another word of the text."""
    draw, words = random.Random(0), " ".join(lines).split()
    copies = [line.split() for line in lines]
    for copy in copies:
        copy[draw.randrange(len(copy))] = draw.choice(words)
    return list(map(" ".join, copies))


def rewrapped(lines, width=17):
    """The same words, with the line breaks elsewhere."""
    words = " ".join(lines).split()
    return [" ".join(words[start : start + width]) for start in range(0, len(words), width)]


def numbered(lines, start=0):
    return [f"{number} {line}" for number, line in enumerate(lines, start)]


def recopied_documents(lines):
    """Documents of 25 lines, each copied again and again with probability 0.5, and shuffled."""
    documents = [lines[start : start + 25] for start in range(0, len(lines), 25)]
    copies = np.random.RandomState(0).geometric(0.5, len(documents))
    repeated = [document for document, count in zip(documents, copies, strict=True) for _ in range(count)]
    return [line for document in shuffled(repeated) for line in document]


def duplicated_texts(lines):
    yield "doubled", lines * 2
    yield "three copies, shuffled", shuffled(lines * 3)
    yield "a tenth copied ten times", lines + lines[: len(lines) // 10] * 10
    yield "documents copied and shuffled", recopied_documents(lines)
    yield "drawn with replacement", random.Random(0).choices(lines, k=len(lines))
    yield "drawn with replacement, three times as many", random.Random(0).choices(lines, k=3 * len(lines))
    yield "near copies", lines + edited(lines)
    yield "copies with a serial number", numbered(lines * 2)
    yield "copies with other line breaks", lines + rewrapped(lines)
    yield "overlapping windows", list(map(" ".join, pairwise(lines)))


def validation_texts(source):
    """Each case with its training text and its validation text."""
    lines, tenth = source.train, source.train[: len(source.train) // 10]
    doubled = shuffled(lines * 2)
    yield "validation copied from the text", lines, tenth
    yield "validation nearly copied", lines, edited(tenth)
    yield "validation copied with other line breaks", lines, rewrapped(tenth)
    yield "validation half copied", lines, tenth + source.valid[: len(tenth)]
    yield "validation split from a doubled text", doubled[len(tenth) :], doubled[: len(tenth)]
    for count in 1, 30, 100:
        yield f"validation of size {count}", lines, source.valid[:count]
    yield "validation of 5 lines, 200 times over", lines, source.valid[:5] * 200
    yield "validation of another kind", lines, source.foreign[:1000]
    yield "validation of log lines", lines, log_lines(1000, seed=9)


def hazardous_texts(source):
    """Each case with its training text and its validation text, if it has one."""
    yield "clean", source.train, None
    yield from ((case, text, None) for case, text in duplicated_texts(source.train))
    yield from validation_texts(source)


def plain(source):
    lines = source.train
    for order in 2, 3, 5, 8:
        yield compared(DEFAULT, f"order {order}", dg.train(lines, order), kneser_ney(lines, order), source.test)
    for case, text in ("sorted", sorted(lines)), ("sorted by length", sorted(lines, key=len)):
        yield compared(DEFAULT, case, dg.train(text), kneser_ney(text), source.test)


def duplication(source):
    for case, text in duplicated_texts(source.train):
        yield compared(DEFAULT, case, dg.train(text), kneser_ney(text), source.test)


def validation(source):
    for case, text, valid in validation_texts(source):
        yield compared(DEFAULT, case, dg.train(text, validation=valid), kneser_ney(text), source.test)


def classes(source):
    for case, text, valid in hazardous_texts(source):
        test = numbered(source.test, len(text)) if "serial" in case else source.test  # classes learn how lines start
        yield compared(CLASSES, case, dg.train(text, classes=True, validation=valid), kneser_ney(text), test)


def dirichlet(source):
    for case, text, valid in hazardous_texts(source):
        model, tuned = (dg.train(text, 5, "dirichlet", validation=each) for each in (valid, source.valid))
        yield compared(DIRICHLET, case, model, tuned, source.test)


def prior_texts(source):
    """The background has seen `source.train`."""
    seen, new = source.train, source.spare
    for count in sorted({1, 10, 100, len(seen) // 4, len(seen)}):
        for overlap in (0, 1) if count == 1 else (0, 0.5, 1):
            inside = round(count * overlap)
            yield f"text of size {count}, {overlap:.0%} in the background", seen[:inside] + new[: count - inside]
    quarter = len(seen) // 4
    yield "near copies of the background's text", edited(seen[:quarter])
    yield "the background's text among new lines", shuffled(seen[:quarter] + new[: quarter // 4])
    yield "one line 500 times", new[:1] * 500
    yield "new documents, copied and shuffled", recopied_documents(new[:quarter])


def priors(source):
    background, quarter = dg.train(source.train, 3), len(source.train) // 4
    for case, text in prior_texts(source):
        yield compared(PRIOR, case, dg.train(text, 3, prior=background), background, source.test)
    seen, new = source.train[:quarter], source.spare[:quarter]
    for case, text, options in [
        ("validation copied from the text", new, {"validation": new[: quarter // 2]}),
        ("validation copied from the background's text", new, {"validation": seen}),
        ("validation of one line", new, {"validation": source.valid[:1]}),
        ("validation of another kind", new, {"validation": source.foreign[:1000]}),
        ("the background's text, at order 5", seen, {"order": 5}),
        ("the background's text, with classes", seen, {"classes": True}),
        ("the background's text, with dirichlet", seen, {"smoothing": "dirichlet"}),
    ]:
        yield compared(PRIOR, case, dg.train(text, prior=background, **{"order": 3} | options), background, source.test)
    model = dg.train(rewrapped(seen), 3, prior=background)  # other line breaks can make text of another kind
    yield compared(PRIOR, "the background's text, with other line breaks", model, background, rewrapped(source.test))
    for count in 10, 30:  # a few lines may be all about one thing
        for start in range(0, len(source.spare) - count, len(source.spare) // 4):
            model = dg.train(source.spare[start : start + count], 3, prior=background)
            yield compared(PRIOR, f"{count} new lines from line {start}", model, background, source.test)
    pruned = background.pruned(size=sum(background.info()["ngrams"]) // 2)
    yield compared(PRIOR, "the text of a pruned background", dg.train(seen, 3, prior=pruned), pruned, source.test)


def chains(source):
    whole = dg.train(source.train, 3)
    background = whole.pruned(size=sum(whole.info()["ngrams"]) // 2)
    for case, steps in [
        ("30 steps of one line", [[line] for line in source.spare[:30]]),
        ("10 steps of 20 lines", [source.spare[start : start + 20] for start in range(0, 200, 20)]),
        ("the same 100 lines 5 times", [source.spare[:100]] * 5),
    ]:
        model = background
        for step in steps:
            model = dg.train(step, 3, prior=model)
        at_once = dg.train([line for step in steps for line in step], 3, prior=background)
        yield compared(CHAIN, case, model, at_once, source.test)


def mixtures(source):
    small = source.spare[: len(source.train) // 4]
    models = [dg.train(source.train, 3), dg.train(small, 3)]
    equal = dg.mix(models)
    for case, text in [
        ("tuned on fresh text", source.valid),
        ("tuned on the smaller model's text", small),
        ("tuned on it and a little fresh text", small + source.valid[: len(small) // 10]),
        ("tuned on the larger model's text", source.train[:1000]),
        ("tuned on one line", source.valid[:1]),
    ]:
        yield compared(MIX, case, dg.mix(models, tune=text), equal, source.test)
    model = dg.mix(models, tune=edited(small))  # edits can make text of another kind, which suits another model
    yield compared(MIX, "tuned on near copies of the smaller model's text", model, equal, edited(source.test))


def updated(case, old, steps, tests, **options):
    """`tests` holds fresh text of each kind that the texts have."""
    model, whole = dg.train(old, **options), old + [line for step in steps for line in step]
    for step in steps:
        model = model.updated(step)
    references = {UPDATE: dg.train(whole, **options), UPDATE_KNESER_NEY: kneser_ney(whole)}
    for promise, reference in references.items():
        for kind, test in tests.items():
            yield compared(promise, f"{case}, on {kind} text", model, reference, test)


def updates(source):
    lines, tests = source.train, {"fresh": source.test}
    for percent in 1, 10, 50, 99:
        cut = max(len(lines) * percent // 100, 1)
        yield from updated(f"from {percent}% of the text", lines[:cut], [lines[cut:]], tests)
    tenths = [lines[len(lines) * part // 10 : len(lines) * (part + 1) // 10] for part in range(10)]
    yield from updated("a tenth at a time", tenths[0], tenths[1:], tests)
    yield from updated("with its own text", lines, [lines], tests)
    yield from updated("with near copies of its text", lines, [edited(lines)], tests)
    yield from updated("with one line 500 times", lines, [source.spare[:1] * 500], tests)
    yield from updated("a copied text with new lines", recopied_documents(tenths[0]), [source.spare], tests)
    yield from updated("classes from 10% of the text", tenths[0], [lines[len(tenths[0]) :]], tests, classes=True)


def shifts(source):
    lines = source.train
    others = {
        "logs": (log_lines(5 * len(lines), seed=7), log_lines(500, seed=8)),
        "another kind": (source.foreign, source.foreign_test),
    }
    for name, (other, other_test) in others.items():
        tests = {"this": source.test, "the other": other_test}
        steps = [lines[start : start + len(lines) // 10] for start in range(0, len(lines), len(lines) // 10)]
        yield from updated(f"from {name}", other, [lines], tests)
        yield from updated(f"from {name}, a tenth at a time", other, steps, tests)
        yield from updated(f"to {name}", lines, [other], tests)
        yield from updated(f"classes from {name}", other, [lines], tests, classes=True)


FAMILIES = {
    family.__name__: family
    for family in (plain, duplication, validation, classes, dirichlet, priors, chains, mixtures, updates, shifts)
}
