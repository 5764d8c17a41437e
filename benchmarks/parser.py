"""The parser on CRAFT: bracket scores and speed, beside NLTK's ViterbiParser with the treebank's own grammar."""

from functools import partial
from statistics import median

import nltk
from harness import (
    ROOT,
    SCRATCH,
    THREADS,
    Timing,
    compare,
    comparison_header,
    corpus,
    dirigram,
    header,
    interleaved,
    parse_options,
    race,
    row,
)

import dirigram as dg
from dirigram.parsing.scoring import score_brackets

MAX_LENGTH = 40
NLTK_LENGTH, NLTK_SENTENCES = 10, 2  # it needs seconds for ten words, and minutes for twenty


def nltk_parser(trees):
    productions = []
    for tree in trees:
        converted = nltk.Tree.fromstring(str(tree))
        converted.chomsky_normal_form(horzMarkov=1)
        productions += converted.productions()
    return nltk.ViterbiParser(nltk.induce_pcfg(nltk.Nonterminal("ROOT"), productions), max_time=None)


def main():
    options = parse_options(__doc__, repeats=2, train={"default": "train", "choices": ["train", "dev"]})
    train, test = corpus(f"craft/{options.train}.mrg"), corpus("craft/test.mrg")
    model, text = SCRATCH / "parser.dgm", SCRATCH / "sentences.txt"
    gold = [tree for tree in map(dg.Tree.stripped, dg.read_trees(test)) if tree and len(tree.leaves()) <= MAX_LENGTH]
    text.write_text("".join(" ".join(tree.leaves()) + "\n" for tree in gold), encoding="utf-8")

    header("Command", "Training (threads)", "File", "Precision", "Recall", "F1", "Tags", "Sentences/s")
    for flags in (["--latent", 0], []):
        training, parsing = (
            partial(dirigram, "parser", "train", *flags, output=model),
            partial(dirigram, "parser", "parse", model, text),
        )
        (
            training(ROOT / "examples" / "trees.mrg"),
            dirigram("parser", "parse", model, ROOT / "examples" / "sample.txt"),
        )  # compiles the kernels
        trained, parsed = interleaved(partial(training, train), parsing, repeats=options.repeats)
        scores = score_brackets(gold, dg.read_trees([parsed[0].output]))
        row(
            " ".join(map(str, flags)) or "defaults",
            Timing([each.seconds for each in trained], THREADS),
            f"{model.stat().st_size / 1e6:.0f} MB",
            *(100 * share for share in (scores.precision, scores.recall, scores.f1, scores.tag_accuracy)),
            len(gold) / median(each.seconds for each in parsed),
        )

    trees = [tree for tree in map(dg.Tree.stripped, dg.read_trees(train)) if tree]
    theirs, ours = nltk_parser(trees), dg.Parser.load(model)
    known = {word for tree in trees for word in tree.leaves()} - {"(", ")"}  # NLTK refuses any other word
    sentences = [words for words in map(dg.Tree.leaves, gold) if len(words) == NLTK_LENGTH and known.issuperset(words)]
    sentences = sentences[:NLTK_SENTENCES]
    ours.parse(sentences[0])  # loads the kernels
    sides = (
        (lambda: [list(theirs.parse(words)) for words in sentences], 1),
        (lambda: list(map(ours.parse, sentences)), 1),
    )
    comparison_header("NLTK ViterbiParser")
    compare(f"one sentence of {NLTK_LENGTH} words", *race(*sides, repeats=options.repeats, per=len(sentences)), 1000)


if __name__ == "__main__":
    main()
