"""Every public call and command, on a tiny and a large input, beside KenLM or NLTK where they do the same job.

The tiny inputs are the files of examples/. The large ones are `--corpus`, `tr_imst`, the Czech morphs and the dev trees
of `craft`. A time "for each" is a mean over different inputs. distributions.py has the distributions.
"""

import json
import pickle
import sys
from collections import deque
from functools import partial
from typing import NamedTuple

import kenlm
import nltk
import numpy as np
from harness import (
    PIPELINE,
    ROOT,
    SCRATCH,
    THREADS,
    beside,
    corpus,
    dirigram,
    header,
    parse_options,
    peer,
    row,
    run,
    text_lines,
    warm_race,
    written,
)
from tagger import read_tagged, train_tnt

import dirigram as dg
from dirigram import kenlm as our_kenlm

sys.path.append(str(ROOT / "tests"))
from decoding import LABELS, noisy_logits, spoken

EXAMPLES = ROOT / "examples"
OUTPUT, ARPA, BINARY = (SCRATCH / f"output.{ending}" for ending in ("dgm", "arpa", "bin"))
FORMATS = {
    "dgm": {},
    "compact.dgm": {"compact": True},
    "arpa": {},
    "bin": {},
    "trie.bin": {"structure": "array-trie", "quantize": 8},
}


class Call(NamedTuple):
    ours: object
    theirs: object = None
    threads: tuple = THREADS, 1  # the most that each side may use
    per: int = 1


def each(inputs, ours, theirs=None):
    """Single calls, on one input after another."""
    loops = (call and (lambda call=call: deque(map(call, inputs), 0)) for call in (ours, theirs))
    return Call(*loops, (1, 1), len(inputs))


class Inputs:
    """The texts of one size, and the models of them that several sections use."""

    def __init__(self, name, lines, test, treebank, trees, words):
        self.name, self.lines, self.test = name, lines, test
        self.treebank, self.trees, self.words = treebank, trees, words
        self.text, self.test_text = written(f"{name}.txt", lines), written(f"{name}-test.txt", test)
        self.sentences = [" ".join(line.split()[:20]) for line in test[:200]]
        self.pairs = [(words[-1], " ".join(words[:-1])) for words in (line.split()[:4] for line in self.sentences)]
        self.contexts = [context for _, context in self.pairs]
        self.typed = [f"{context} {word[:2]}" for word, context in self.pairs]
        records = ({"text": "\n".join(lines[start : start + 5])} for start in range(0, len(lines), 5))
        self.documents = written(f"{name}.jsonl", map(json.dumps, records))
        self.lm = dg.train(self.text)
        for ending, options in FORMATS.items():
            self.lm.save(self.file(ending), **options)

    def file(self, ending):
        return SCRATCH / f"{self.name}.{ending}"


def training(given):
    lists, tenth = [line.split() for line in given.lines], given.lines[: len(given.lines) // 10]
    train, counts = partial(dg.train, given.text), dg.Counts.from_text(given.text)
    counts.save(saved := given.file("counts"))
    options = {
        "smoothing": ["learned", "kneser-ney", "witten-bell", "dirichlet"],
        "cutoffs": [[0, 1, 2]],
        "tokenizer": ["words", "chars"],
        "classes": [True],
        "open_vocabulary": [True],
    }
    for option, values in options.items():
        for value in values:
            yield f"train, {option}={value}", partial(train, **{option: value})
    yield "train, 3 sweeps of pitman-yor", partial(train, 3, "pitman-yor", sweeps=3)
    yield "train, 1,000 words", partial(train, vocabulary=1000)
    yield "train, validation=", partial(train, validation=given.test_text)
    yield "train the test text, prior=", partial(dg.train, given.test_text, prior=given.lm)
    yield "train from token lists", partial(dg.train, lists)
    yield "train from JSON Lines", partial(dg.train, given.documents)
    yield "train from counts", partial(dg.train, counts, smoothing="kneser-ney")
    yield "Counts.from_text", partial(dg.Counts.from_text, given.text)
    yield "Counts.save", partial(counts.save, SCRATCH / "output.counts")
    yield "Counts.read", partial(dg.Counts.read, saved)
    yield "Counts, adding a tenth", partial(counts.__add__, dg.Counts.from_text(tenth))
    yield "Counts, an n-gram", each(given.contexts, counts.__getitem__)


def files(given):
    lm, sentence = given.lm, given.sentences[0]
    for ending, options in FORMATS.items():
        path = str(given.file(ending))
        ours = lambda path=path: dg.load(path).score(sentence)  # noqa: E731
        theirs = None if "dgm" in ending else lambda path=path: their_model(path).score(sentence)
        yield f"{ending}: save", partial(lm.save, SCRATCH / f"output.{ending}", **options)
        yield f"{ending}: load, and score a sentence", Call(ours, theirs)
    yield "trie.bin: save as ARPA", partial(dg.load(given.file("trie.bin")).save, ARPA)
    yield "pickle and unpickle", lambda: pickle.loads(pickle.dumps(lm))


def their_model(path):
    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    return kenlm.Model(str(path), config)


def scoring(given, lm, theirs):
    """The calls that KenLM's module has too."""
    yield "score", each(given.sentences, lm.score, theirs.score)
    yield "perplexity", each(given.sentences, lm.perplexity, theirs.perplexity)
    yield "full_scores", each(given.sentences, *(lambda s, m=model: list(m.full_scores(s)) for model in (lm, theirs)))
    yield "in", each([word for word, _ in given.pairs], lm.__contains__, theirs.__contains__)


def predicting(given, lm, theirs):
    """The calls whose code depends on the kind of model."""
    lm.score(""), lm.step(lm.start(), "a")  # from now on, these two names give built-in functions
    yield "score_batch", Call(partial(lm.score_batch, given.test), lambda: list(map(theirs.score, given.test)))
    yield "score", each(given.sentences, lm.score, theirs.score)
    yield "step", each([word for word, _ in given.pairs], partial(lm.step, lm.start()))
    yield "distribution", each(given.contexts[:20], lm.distribution)
    yield "predict", each(given.contexts[:20], lm.predict)
    yield "complete", each(given.typed[:20], lm.complete)
    yield "sample, 10 sentences", partial(lm.sample, 10, seed=0)
    yield "surprisal, 10 sentences", partial(lm.surprisal, given.sentences[:10])
    yield "evaluate, adapting", partial(lm.evaluate, given.test_text, adapt=True)


def queries(given):
    lm, theirs, test = given.lm, their_model(given.file("bin")), given.test
    lattices = [[[word, word[::-1], word.lower()] for word in line.split()] for line in given.sentences[:20]]
    yield from (dict(predicting(given, lm, theirs)) | dict(scoring(given, lm, theirs))).items()
    yield "score_batch, token lists", partial(lm.score_batch, [line.split() for line in test])
    yield "evaluate", partial(lm.evaluate, given.test_text)
    yield "score_documents, a column", partial(lm.score_documents, {"text": test}, field="text")
    yield "score_documents, JSON Lines", partial(lm.score_documents, given.documents, output=SCRATCH / "output.jsonl")
    yield "surprisal, with intervals", partial(lm.surprisal, test, level=0.9)
    yield "best_paths", each(lattices, lm.best_paths)
    yield "tokenize", each(given.sentences, lm.tokenize)
    yield "info", lm.info
    for method in lm.prob, lm.explain, lm.interval:
        yield method.__name__, each(given.pairs[:20], lambda pair, method=method: method(*pair))
    yield "interval, of sampling", each(given.pairs[:20], lambda pair: lm.interval(*pair, kind="sampling"))
    for method in lm.count, lm.followers, lm.posterior:
        yield method.__name__, each(given.contexts[:20], method)


def kinds(given):
    probing, trie = (their_model(given.file(ending)) for ending in ("bin", "trie.bin"))
    for kind, lm, theirs in [
        ("compact", dg.load(given.file("compact.dgm")), trie),
        ("KenLM probing", dg.load(given.file("bin")), probing),
        ("KenLM trie", dg.load(given.file("trie.bin")), trie),
        ("classes", classes := dg.train(given.text, classes=True), probing),
        ("open vocabulary", dg.train(given.text, open_vocabulary=True), probing),
    ]:
        yield from ((f"{kind}: {name}", call) for name, call in predicting(given, lm, theirs))
    yield "classes: classmates", each(classes.vocabulary[2:22], classes.classmates)
    yield "classes: distilled", classes.distilled
    ours, words = our_kenlm.Model(given.file("bin")), [word for word, _ in given.pairs]
    yield from ((f"dirigram.kenlm: {name}", call) for name, call in scoring(given, ours, probing))
    for name in "BaseScore", "BaseFullScore":
        sides = base_scorer(our_kenlm, ours, name), base_scorer(kenlm, probing, name)
        yield f"dirigram.kenlm: {name}", each(words, *sides)


def base_scorer(module, model, name):
    method, state, following = getattr(model, name), module.State(), module.State()
    model.BeginSentenceWrite(state)
    return lambda word: method(state, word, following)


def editing(given):
    half = len(given.test) // 2
    lm, other = given.lm, dg.train(given.test[:half])
    yield "updated with the test text", partial(lm.updated, given.test_text)
    yield "pruned, threshold", partial(lm.pruned, 1e-7)
    yield "pruned to a quarter", partial(lm.pruned, size=sum(lm.info()["ngrams"]) // 4)
    yield (
        "pruned to half the bytes",
        partial(lm.pruned, size=f"{given.file('compact.dgm').stat().st_size * 0.5e-3:f}kB"),
    )
    yield "pruned to order 3", partial(lm.pruned, order=3)
    yield "mix", partial(dg.mix, [lm, other], [0.9, 0.1])
    yield "mix, tuned", partial(dg.mix, [lm, other], tune=given.test[half:])
    yield "restricted to half the words", partial(lm.restricted, len(lm.vocabulary) // 2)
    yield "with_words, 100 new", partial(lm.with_words, [f"new{number}" for number in range(100)])
    patterns = {f"new{number}": word for number, word in enumerate(lm.vocabulary[-50:])}
    yield "with_words, 50 with patterns", partial(lm.with_words, patterns)


def adapting(given):
    lm, saved = given.lm, given.file("user.dgm")
    (user := lm.adapt(new_words=True)).learn(given.test)
    user.save(saved)
    yield "adapt", lm.adapt
    yield "adapt, and learn the test text", lambda: lm.adapt(new_words=True).learn(given.test)
    yield "adapt, from a file", partial(lm.adapt, saved=saved)
    yield "adapt, from a file, and forget", lambda: lm.adapt(saved=saved).forget(given.pairs[0][0])
    yield "Adapter.save", partial(user.save, OUTPUT)
    yield "Adapter.score", each(given.sentences, user.score)
    yield "Adapter.complete", each(given.typed[:20], user.complete)
    yield "Adapter.best_paths", each([[[w, w[::-1]] for w in s.split()] for s in given.sentences[:20]], user.best_paths)
    yield "Adapter.predict", user.predict
    yield "Adapter.distribution", user.distribution
    yield "Adapter.learn, a sentence", each(given.sentences[:20], lambda sentence: user.learn([sentence]))
    yield "Adapter.feed and undo", each(given.pairs[:3], lambda pair: (user.feed(pair[0]), user.undo()))
    yield "Adapter.feed", each([word for word, _ in given.pairs], user.feed)


def speech(given):
    """A model of what LABELS can spell, utterances, and what was said. They are also written to files."""
    said, random = list(filter(None, map(spoken, given.sentences)))[:20], np.random.default_rng(0)
    heard = [noisy_logits(sentence, random) for sentence in said]
    np.savez(given.file("npz"), logp=np.vstack(heard), lengths=list(map(len, heard)), labels=LABELS, refs=said)
    return dg.train(map(spoken, given.lines), 4, output=given.file("speech.dgm")), heard, said


def decoding(given):
    lm, heard, said = speech(given)
    decoder, words = dg.CTCDecoder(LABELS, lm), lm.vocabulary[2:]

    def streamed(logits):
        stream = decoder.stream()
        return [(stream.feed(logits[start : start + 10]), stream.text) for start in range(0, len(logits), 10)]

    yield "CTCDecoder, and one utterance", lambda: dg.CTCDecoder(LABELS, lm).decode(heard[0])
    yield "the same with a lexicon", lambda: dg.CTCDecoder(LABELS, lm, lexicon=words).decode(heard[0])
    yield "decode", each(heard, decoder.decode)
    yield "decode, 50 hotwords", each(heard, partial(decoder.decode, hotwords=words[-50:]))
    yield "hypotheses", each(heard, decoder.hypotheses)
    yield "stream, 10 frames at a time", each(heard, streamed)
    yield "decode_batch", partial(decoder.decode_batch, heard)
    yield "error_rate", partial(decoder.error_rate, heard, said)
    yield "tuned, on 5 utterances", partial(decoder.tuned, heard[:5], said[:5])
    yield "CTCDecoder.save and load", lambda: (decoder.save(given.file("ctc")), dg.CTCDecoder.load(given.file("ctc")))


def saving(model):
    yield f"{type(model).__name__}.save and load", lambda: (model.save(OUTPUT), dg.load(OUTPUT))


def segmenting(given):
    train = partial(dg.Segmenter.train, given.words, "morph")
    segmenter, words = train(), given.words[:200]
    yield "Segmenter.train", train
    yield "segment", each(words, segmenter.segment)
    yield "boundary_probabilities", each(words, segmenter.boundary_probabilities)
    yield "segment_batch", partial(segmenter.segment_batch, given.words)
    yield "Segmenter.evaluate", partial(segmenter.evaluate, segmenter.segment_batch(given.words))
    yield "lexicon", segmenter.lexicon
    yield "train the test text, with a segmenter", partial(dg.train, given.test, 3, "kneser-ney", tokenizer=segmenter)
    yield from saving(segmenter)


def tagging(given):
    gold = read_tagged(given.treebank)
    gold, sentences = gold[::2], [[word for word, _ in pairs] for pairs in gold[1::2]]
    tagger, tnt = dg.Tagger.train(gold), train_tnt(gold)
    yield "Tagger.train", Call(partial(dg.Tagger.train, gold), partial(train_tnt, gold))
    yield "tag", each(sentences[:200], tagger.tag, lambda words: tnt([words]))
    yield "tag_sents", Call(partial(tagger.tag_sents, sentences), partial(tnt, sentences))
    yield "tag, exact", each(sentences[:50], partial(tagger.tag, exact=True))
    yield "posteriors", each(sentences[:200], tagger.posteriors)
    yield "next_tag", partial(tagger.next_tag, "DET")
    yield "Tagger.evaluate", partial(tagger.evaluate, given.treebank)
    yield from saving(tagger)


def parsing(given):
    trees = [tree for tree in map(dg.Tree.stripped, dg.read_trees(given.trees)) if tree]
    train, some = partial(dg.Parser.train, given.trees), [tree for tree in trees if len(tree.leaves()) <= 40][:50]
    parser, sentences, brackets = train(), [tree.leaves() for tree in some], list(map(str, some))
    both = [(tree, nltk.Tree.fromstring(str(tree))) for tree in some]
    yield "read_trees", lambda: list(dg.read_trees(given.trees))
    yield "Tree.fromstring", each(brackets, dg.Tree.fromstring, nltk.Tree.fromstring)
    yield "str(tree)", each(both, lambda pair: str(pair[0]), lambda pair: pair[1].pformat(sys.maxsize))
    yield "Tree.pos", each(both, lambda pair: pair[0].pos(), lambda pair: pair[1].pos())
    yield "Tree.draw", each(both[:10], lambda pair: pair[0].draw(), lambda p: nltk.TreePrettyPrinter(p[1]).text())
    yield "Tree.svg", each(both[:10], lambda pair: pair[0].svg(), lambda p: nltk.TreePrettyPrinter(p[1]).svg())
    yield "Parser.train", train
    yield "parse", each(sentences, parser.parse)
    yield "Parser.score", each(sentences[:5], parser.score)
    yield "parse_batch", partial(parser.parse_batch, sentences)
    yield "Parser.evaluate", partial(parser.evaluate, some)
    yield "Parser.sample, 100 trees", partial(parser.sample, 100, seed=0)
    yield "rule_prob", partial(parser.rule_prob, "NP", "DT NN")
    yield "children", partial(parser.children, "NP")
    yield from saving(parser)


def processes(given):
    words = " ".join(given.test).split()[:10_000]
    chain, some = dg.MarkovChain.fit(words), words[:200]
    process = dg.DirichletProcess(5, chain).posterior(words)

    def seated():
        restaurant = dg.ChineseRestaurant(10, chain, 0.5, random_state=0)
        deque(map(restaurant.seat, words), 0)
        return restaurant

    restaurant = seated()
    yield "MarkovChain.fit", partial(dg.MarkovChain.fit, given.words)
    for model in chain, process, restaurant:
        yield f"{type(model).__name__}.logpmf", each(some, model.logpmf)
        yield f"{type(model).__name__}.rvs, 1,000", partial(model.rvs, 1000, 0)
    yield "DirichletProcess.posterior", partial(process.posterior, words)
    yield "log_evidence", partial(process.log_evidence, words)
    yield "stick_breaking", partial(process.stick_breaking, 0, tolerance=1e-3)
    yield "seat", Call(seated, threads=(1, 1), per=len(words))
    yield "remove and seat", each(some, lambda word: (restaurant.remove(word), restaurant.seat(word)))
    for name in "log_seating_probability", "expected_tables", "resample_concentration", "resample_discount":
        yield name, getattr(restaurant, name)


def commands(given):
    model, test, (word, context) = given.file("dgm"), given.test_text, given.pairs[0]
    segmenter, tagger, parser = (given.file(f"{name}.dgm") for name in ("segmenter", "tagger", "parser"))
    words, few = written("words.txt", given.words[:1000]), written("few.txt", given.sentences[:20])
    lattices = written("lattices.jsonl", (json.dumps([[w, w[::-1]] for w in line.split()]) for line in given.sentences))
    trees = written("trees.mrg", map(str, list(dg.read_trees(given.trees))[:50]))
    given.lm, speech(given)
    for name, *arguments in [
        ("train", given.text, "-o", OUTPUT),
        ("count", given.text, "-o", SCRATCH / "output.counts"),
        *((name, model, test) for name in ("eval", "score", "score --words", "score --json", "surprisal")),
        *((name, model, context) for name in ("predict", "complete", "occurrences", "followers", "sample")),
        ("explain", model, word, context),
        ("info", model),
        ("learn", model, test, "--user", given.file("learned.dgm")),
        ("decode", given.file("speech.dgm"), given.file("npz")),
        ("best-paths", model, lattices),
        ("convert", model, "-o", SCRATCH / "output.arpa.gz"),
        ("prune", model, "--threshold", 1e-7, "-o", OUTPUT),
        ("mix", model, given.file("speech.dgm"), "-o", OUTPUT),
        ("add-words", model, words, "-o", OUTPUT),
        ("update", model, test, "-o", OUTPUT),
        ("segmenter train", words, "--unit", "morph", "-o", segmenter),
        ("segmenter segment", segmenter, test),
        ("segmenter eval", segmenter, few),
        ("segmenter lexicon", segmenter),
        ("tagger train", given.treebank, "-o", tagger),
        ("tagger tag", tagger, test),
        ("tagger eval", tagger, given.treebank),
        ("parser train", trees, "-o", parser),
        ("parser parse", parser, few),
        ("parser eval", parser, trees),
        ("parser sample", parser),
    ]:
        yield f"dirigram {name}", partial(dirigram, *name.split(), *arguments)


def shims(given):
    dirigram("shims", folder := given.file("shims"))
    for name, *arguments in [
        ("lmplz", "-o", 5, "-S", "1G", "-T", SCRATCH, "--discount_fallback", "--text", given.text, "--arpa", ARPA),
        ("build_binary", ARPA, BINARY),
        ("query", BINARY),
        ("ngram-count", "-text", given.text, "-lm", ARPA, "-kndiscount", "-interpolate"),
        ("ngram", "-lm", ARPA, "-ppl", given.test_text),
    ]:
        job = partial(run, stdin=given.test_text)
        theirs = None if name.startswith("ngram") else partial(job, peer(name), *arguments)
        threads = THREADS, PIPELINE if name == "lmplz" else 1
        yield f"shim {name}", Call(partial(job, folder / name, *arguments), theirs, threads)


SECTIONS = {
    section.__name__: section
    for section in (
        *(training, files, queries, kinds, editing, adapting, decoding),
        *(segmenting, tagging, parsing, processes, commands, shims),
    )
}


def measure(call, repeats):
    call = call if isinstance(call, Call) else Call(call)
    sides = (side for side in zip(call[:2], call.threads, strict=True) if side[0])
    return beside(*warm_race(*sides, repeats=repeats, per=call.per))


def sizes(name):
    lines = (EXAMPLES / "sample.txt").read_text().splitlines()
    words = sorted(set(" ".join(lines).split()))
    yield Inputs("tiny", lines[:250], lines[250:], EXAMPLES / "sample.conllu", EXAMPLES / "trees.mrg", words)
    words = [line.split()[0] for line in corpus("morphs/ces.dev.tsv").read_text("utf-8").splitlines()]
    texts = text_lines(name, "train"), text_lines(name, "test")
    yield Inputs("large", *texts, corpus("tr_imst/train.conllu"), corpus("craft/dev.mrg"), words)


def main():
    options = parse_options(__doc__, list(SECTIONS), "europarl_fi", repeats=2)
    inputs = list(sizes(options.corpus))
    for section in options.sections:
        header(section.capitalize(), *(f"{given.name}: time (threads), ratio to the peer" for given in inputs))
        tiny, large = (
            {name: measure(call, options.repeats) for name, call in SECTIONS[section](given)} for given in inputs
        )
        for name in tiny:
            row(name, tiny[name], large[name])


if __name__ == "__main__":
    main()
