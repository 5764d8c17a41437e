"""The questions that the released files answered when they were written, and must answer alike ever after."""

from pathlib import Path

import dirigram as dg

FOLDER = Path(__file__).parent
ANSWERS = FOLDER / "answers.json"
ENGLISH = ["Mary sees the dog .", "the teacher sees something .", "John blorfs a zebra ."]


def scores(model, sentences):
    if isinstance(model, dg.Tagger):
        return {
            "tags": [" ".join(tag for _, tag in model.tag(sentence)) for sentence in ENGLISH],
            "posteriors": [model.posteriors(sentence).max(axis=1).tolist() for sentence in ENGLISH],
        }
    if isinstance(model, dg.Parser):
        return {
            "trees": [" ".join(str(model.parse(sentence)).split()) for sentence in ENGLISH],
            "scores": [model.score(sentence) for sentence in ENGLISH],
            "rule": model.rule_prob("S", "NP VP ."),
        }
    opening = sentences[0].split()[0]
    return {
        "scores": [model.score(sentence) for sentence in sentences],
        "batch": model.score_batch(sentences).sum(),
        "adapted": model.score_batch(sentences, adapt=True).sum(),
        "next": dict(model.predict(opening, k=3)),
    }


def intervals(model, sentences):
    """For the likeliest word and for the sentence end, after contexts of 0, 1 and 2 words."""
    contexts = [" ".join(sentences[-2].split()[:length]) for length in range(3)]
    return [
        list(model.interval(word, context, level=0.9))
        for context in contexts
        for word in (model.predict(context, k=1)[0][0], "</s>")
    ]


def updates(model, sentences, more):
    """`more` is a little text of the kind that the model was trained on."""
    updated = model.updated(more)
    return {
        "sizes": {key: updated.info()[key] for key in ("tokens", "vocabulary", "ngrams")},
        "scores": [updated.score_batch(text).sum() for text in (sentences[:-3], sentences[-3:], more)],
    }
