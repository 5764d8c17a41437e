"""The sampled Pitman-Yor model, and the segmenter beside Morfessor and SentencePiece."""

import io
import random
import time
from statistics import mean

from harness import THREADS, compare, comparison_header, corpus, header, parse_options, race, row

import dirigram as dg
from dirigram.segmentation import scoring

MORPHS = {"Czech": (["ces.train", "ces.dev"], "ces.dev", 63), "English": (["eng.dev"], "eng.dev", 60)}


def timed(function, clock):
    start = clock()
    return function(), clock() - start


def sampled_rows(name, order, sweeps, shares):
    lines = corpus(f"{name}/train.txt").read_text("utf-8").splitlines()
    header(f"{name}, order {order}", "Tokens", "Sweeps", "CPU seconds", "Perplexity", "Kneser-Ney")
    for share in shares:
        text = lines[: int(share * len(lines))]
        lm, seconds = timed(lambda text=text: dg.train(text, order, "pitman-yor", sweeps=sweeps), time.process_time)
        models = lm, dg.train(text, order, "kneser-ney")
        perplexities = (model.evaluate(corpus(f"{name}/test.txt")).perplexity_known for model in models)
        row(f"{share:.0%}", lm.info()["tokens"], sweeps, seconds, *perplexities)


def brent():
    gold = scoring.read_segmented(corpus("brent/train.txt"), "utf-8")
    text = list(map("".join, gold))
    header("brent", "Token F1", f"Seconds ({THREADS} threads)", "Target")
    runs = [
        timed(lambda s=seed: dg.Segmenter.train(text, seed=s).evaluate(gold), time.perf_counter) for seed in range(5)
    ]
    for seed, (scores, seconds) in enumerate(runs):
        row(f"seed {seed}", 100 * scores.token_f1, seconds, "")
    row("mean", mean(100 * scores.token_f1 for scores, _ in runs), mean(seconds for _, seconds in runs), "78 in 30 s")
    row("a cut after every letter", 100 * scoring.compare(list(map(list, text)), gold).token_f1, "", "")


def chinese():
    """Both learn from the unspaced train and dev text. SentencePiece is tried at several sizes."""
    from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

    train, gold = (scoring.read_segmented(corpus(f"zh_gsd/{part}.txt"), "utf-8") for part in ("train", "dev"))
    text, dev = list(map("".join, train + gold)), list(map("".join, gold))
    header("zh_gsd dev", "Token F1")
    row("dirigram", 100 * dg.Segmenter.train(text).evaluate(gold).token_f1)
    taught = dg.Segmenter.train(text[500:], examples=train[:500])
    row("dirigram with 500 examples", 100 * taught.evaluate(gold).token_f1)
    for size in 5000, 6000, 8000, 12_000, 16_000:
        SentencePieceTrainer.train(
            sentence_iterator=iter(text),
            model_writer=(model := io.BytesIO()),
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1,
            add_dummy_prefix=False,
            normalization_rule_name="identity",
            minloglevel=2,
        )
        pieces = SentencePieceProcessor(model_proto=model.getvalue()).encode(dev, out_type=str)
        row(f"SentencePiece, {size:,} pieces", 100 * scoring.compare(pieces, gold).token_f1)
    row("a cut after every character", 100 * scoring.compare(list(map(list, dev)), gold).token_f1)


def morphs(language, repeats):
    """Each side learns from the word list and then segments the dev words whose morphs rejoin."""
    import morfessor

    morfessor.utils.show_progress_bar = False
    parts, dev, target = MORPHS[language]
    lines = [line for part in parts for line in corpus(f"morphs/{part}.tsv").read_text("utf-8").splitlines()]
    words = sorted({word for line in lines for word in line.split("\t")[0].split()})
    gold = scoring.read_segmented(corpus(f"morphs/{dev}.tsv"), "utf-8")
    wanted = list(map("".join, gold))
    found = {"a cut after every letter": list(map(list, wanted))}

    def theirs():
        random.seed(0)
        model = morfessor.BaselineModel()
        model.load_data([(1, word) for word in words])
        model.train_batch()
        found["Morfessor"] = list(map(model.segment, wanted))

    def ours():
        found["dirigram"] = dg.Segmenter.train(words, "morph").segment_batch(wanted)

    comparison_header("Morfessor")
    compare(f"{language} morphs", *race((theirs, 1), (ours, THREADS), repeats=repeats), 5)
    header(language, f"Boundary F1 (target {target})")
    for name, pieces in found.items():
        row(name, 100 * scoring.compare(pieces, gold).boundary_f1)


if __name__ == "__main__":
    options = parse_options(__doc__, ["ptb", "books", "brent", "chinese", *map(str.lower, MORPHS)], repeats=1)
    dg.train(["a b"], 3, "pitman-yor", sweeps=2), dg.Segmenter.train(["ab"]).segment("ab")  # loads the kernels
    sections = {
        "ptb": lambda: sampled_rows("ptb", 3, 100, [1]),
        "books": lambda: sampled_rows("books", 5, 3, [0.1, 1]),
        "brent": brent,
        "chinese": chinese,
        "czech": lambda: morphs("Czech", options.repeats),
        "english": lambda: morphs("English", options.repeats),
    }
    for section in options.sections:
        sections[section]()
