"""The parser on CRAFT: bracket scores and speed, beside NLTK's ViterbiParser with the treebank's own grammar."""

import nltk
from harness import DIRIGRAM, SCRATCH, best_time, compare, corpus, duration, header, row, run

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
    train, test = corpus("craft/train.mrg"), corpus("craft/test.mrg")
    model, text = SCRATCH / "parser.dgm", SCRATCH / "sentences.txt"
    gold = [tree for tree in map(dg.Tree.stripped, dg.read_trees(test)) if tree and len(tree.leaves()) <= MAX_LENGTH]
    text.write_text("".join(" ".join(tree.leaves()) + "\n" for tree in gold), encoding="utf-8")

    header("Command", "Training", "File", "Precision", "Recall", "F1", "Tags", "Sentences/s")
    for options in (["--latent", 0], []):
        training = run(DIRIGRAM, "parser", "train", train, "-o", model, *options)
        parsing = run(DIRIGRAM, "parser", "parse", model, text)
        scores = score_brackets(gold, dg.read_trees([parsing.output]))
        row(
            " ".join(map(str, options)) or "defaults",
            duration(training.seconds),
            f"{model.stat().st_size / 1e6:.0f} MB",
            *(100 * share for share in (scores.precision, scores.recall, scores.f1, scores.tag_accuracy)),
            len(gold) / parsing.seconds,
        )

    trees = [tree for tree in map(dg.Tree.stripped, dg.read_trees(train)) if tree]
    theirs, ours = nltk_parser(trees), dg.Parser.load(model)
    known = {word for tree in trees for word in tree.leaves()} - {"(", ")"}  # NLTK refuses any other word
    sentences = [words for words in map(dg.Tree.leaves, gold) if len(words) == NLTK_LENGTH and known.issuperset(words)]
    sentences = sentences[:NLTK_SENTENCES]
    header("Job", "NLTK ViterbiParser", "dirigram", "Ratio", "Target")
    compare(
        f"one sentence of {NLTK_LENGTH} words",
        best_time(lambda: [list(theirs.parse(words)) for words in sentences], repeats=1) / len(sentences),
        best_time(lambda: [ours.parse(words) for words in sentences]) / len(sentences),
        target=1000,
    )


if __name__ == "__main__":
    main()
