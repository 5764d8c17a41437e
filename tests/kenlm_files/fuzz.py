"""Damages KenLM files and queries them: `python fuzz.py FOLDER ROUNDS`. Anything but a clear error or numbers fails."""

import collections
import random
import sys
from pathlib import Path

import numpy as np

import dirigram as dg

STYLES = [("probing", None), ("trie", None), ("trie", 4), ("array-trie", None), ("array-trie", 3)]


def damaged(data, rng):
    data, kind = bytearray(data), rng.randrange(7)
    if kind == 0:
        return data[: rng.randrange(1, len(data))]
    if kind == 1:  # the settings and the counts
        data[rng.randrange(88, 150)] = rng.choice([0, 1, 2, 3, 4, 5, 255, rng.randrange(256)])
        return data
    start = rng.randrange(150, len(data))
    stop = min(start + rng.choice([8, 100, 3000, len(data)]), len(data) if kind == 2 else data.rindex(b"<unk>\0"))
    if kind == 6:
        for _ in range(rng.choice([1, 30, 1000])):
            data[rng.randrange(150, len(data))] ^= 1 << rng.randrange(8)
    elif start < stop:
        data[start:stop] = rng.randbytes(stop - start) if kind < 4 else bytes([255 * (kind - 4)]) * (stop - start)
    return data


def walk(lm, text):
    state = lm.start()
    for word in " ".join(text[:5]).split():
        logp, state = lm.step(state, word)
        yield logp


def queries(lm, text):
    yield lambda: lm.score_batch(text)
    yield lambda: [lm.score(line) for line in text[:5]]
    yield lambda: list(walk(lm, text))
    yield lambda: lm.parts.backoff.table.trace(lm.words.encode(text[0].encode())).length
    yield lambda: [probability for _, probability in lm.predict(text[0])]
    yield lambda: lm.parts.backoff.table.listed("fuzzing").logp


def main(folder, rounds):
    rng, outcomes, originals = random.Random(0), collections.Counter(), []
    text = [" ".join(f"w{int(rng.paretovariate(0.4)) % 60}" for _ in range(8)) for _ in range(120)]
    model = dg.train(text, 4, "kneser-ney")
    for number, (structure, bits) in enumerate(STYLES):
        model.save(path := folder / f"{number}.bin", structure=structure, quantize=bits)
        originals.append(path.read_bytes())
    for number in range(rounds):
        (path := folder / f"damaged-{number}.bin").write_bytes(damaged(originals[number % len(STYLES)], rng))
        try:
            lm = dg.load(path)
        except dg.InputError:
            outcomes["refused"] += 1
        else:
            for query in queries(lm, text):
                try:
                    assert not np.isnan(query()).any(), number
                    outcomes["numbers"] += 1
                except dg.InputError:
                    outcomes["errors"] += 1
            del lm, query
        if sys.platform != "win32":
            path.unlink()
    print(dict(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
