"""Scoring documents in JSON Lines and Parquet, as whole processes, beside a Python loop with KenLM.

Both sides read the file, add the same four columns to each record and write it in the same format. Memory is measured
on files of two sizes.
"""

import json
import sys
from functools import partial
from itertools import cycle, islice

import pyarrow as pa
import pyarrow.parquet as pq
from harness import (
    SCRATCH,
    THREADS,
    build_binary,
    compare,
    comparison_header,
    corpus,
    dirigram,
    header,
    parse_options,
    race,
    row,
    run,
)
from sentencepiece import SentencePieceTrainer

LINES = 25  # of a document

PEER = """
import json, sys
import kenlm

model, source, target, *pieces = sys.argv[1:]
model = kenlm.Model(model)
if pieces:
    from sentencepiece import SentencePieceProcessor
    encode = SentencePieceProcessor(model_file=pieces[0]).encode

def scores(text):
    total = tokens = oov = 0
    for line in text.split("\\n"):
        for logp, _, unknown in model.full_scores(" ".join(encode(line, out_type=str)) if pieces else line):
            total += logp
            tokens += 1
            oov += unknown
    return 10 ** (-total / tokens), total, tokens, oov

names = "perplexity", "log10_probability", "tokens", "oov"
if source.endswith(".jsonl"):
    with open(source, encoding="utf-8") as lines, open(target, "w", encoding="utf-8") as out:
        for record in map(json.loads, lines):
            record.update(zip(names, scores(record["text"])))
            out.write(json.dumps(record, ensure_ascii=False) + "\\n")
else:
    import pyarrow as pa, pyarrow.parquet as pq
    writer = None
    for batch in pq.ParquetFile(source).iter_batches(4096):
        for name, column in zip(names, zip(*map(scores, batch["text"].to_pylist()))):
            batch = batch.append_column(name, pa.array(column))
        writer = writer or pq.ParquetWriter(target, batch.schema)
        writer.write_batch(batch)
    writer.close()
"""


def write_documents(text, stem, copies):
    """The text as documents, in both formats. `copies` repeats it or, below 1, takes its start."""
    lines = list(filter(str.strip, text.read_text(encoding="utf-8").split("\n")))
    texts = ["\n".join(lines[start : start + LINES]) for start in range(0, len(lines), LINES)]
    texts = islice(cycle(texts), int(copies * len(texts)))
    records = [
        {"id": number, "url": f"https://example.org/{number}", "text": text} for number, text in enumerate(texts)
    ]
    with open(stem.with_suffix(".jsonl"), "w", encoding="utf-8") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    pq.write_table(pa.Table.from_pylist(records), stem.with_suffix(".parquet"), row_group_size=10_000)
    return stem.with_suffix(".jsonl"), stem.with_suffix(".parquet")


def models(text, stem, *options):
    """One model in our format and in KenLM's."""
    ours, arpa, theirs = map(stem.with_suffix, (".dgm", ".arpa", ".bin"))
    dirigram("train", text, "--smoothing", "kneser-ney", "--no-counts", *options, output=ours)
    dirigram("convert", ours, output=arpa)
    build_binary(arpa, theirs)
    arpa.unlink()
    return ours, theirs


def scored(path):
    if path.suffix == ".parquet":
        return pq.read_table(path, columns=["log10_probability", "tokens", "oov"]).to_pylist()
    with open(path, encoding="utf-8") as file:
        return list(map(json.loads, file))


def score(model, source):
    return dirigram("score", model, source, "--field", "text", output=SCRATCH / f"ours{source.suffix}")


def measure(job, ours, theirs, source, repeats, target, *pieces):
    result = SCRATCH / f"theirs{source.suffix}"
    loop = partial(run, sys.executable, "-c", PEER, theirs, source, result, *pieces)
    timings = race((loop, 1), (partial(score, ours, source), THREADS), repeats=repeats)
    records = scored(result)
    for one, other in zip(records, scored(SCRATCH / f"ours{source.suffix}"), strict=True):
        assert (one["tokens"], one["oov"]) == (other["tokens"], other["oov"])
        assert abs(one["log10_probability"] / other["log10_probability"] - 1) < 1e-4
    compare(f"{job}, {source.suffix[1:]}, {sum(one['tokens'] for one in records) / 1e6:.1f}M tokens", *timings, target)


def main():
    options = parse_options(__doc__, ("words", "sentencepiece", "memory"), "books")
    train, queries = corpus(f"{options.corpus}/train.txt"), corpus(f"{options.corpus}/queries.txt")
    comparison_header("KenLM loop")
    if {"words", "memory"} & set(options.sections):
        words = models(train, SCRATCH / "words")
    for copies in (0.1, 1) * ("words" in options.sections):
        for source in write_documents(queries, SCRATCH / "documents", copies):
            measure("tokenised text", *words, source, options.repeats, 5)
    if "sentencepiece" in options.sections:
        train, prefix = corpus(f"{options.corpus}/valid.txt"), SCRATCH / "pieces"
        SentencePieceTrainer.train(
            input=train, model_prefix=prefix, vocab_size=8000, input_sentence_size=20_000, minloglevel=2
        )
        pieces = models(train, prefix, "--tokenizer", f"{prefix}.model")
        for source in write_documents(queries, SCRATCH / "documents", 1 / 3):
            measure("SentencePiece", *pieces, source, options.repeats, 2, f"{prefix}.model")
    if "memory" in options.sections:
        header("File", "MB of text", "Peak memory, MB")
        text = corpus(f"{options.corpus}/test.txt")
        for copies in 24, 100:
            for source in write_documents(text, SCRATCH / "documents", copies):
                row(
                    source.suffix[1:],
                    copies * text.stat().st_size // 10**6,
                    score(words[0], source).peak_bytes // 10**6,
                )


if __name__ == "__main__":
    main()
