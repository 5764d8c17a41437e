"""Where a refusal recommends a call, that call works."""

import re

import pytest

import dirigram as dg

KINDS = [{"classes": True}, {"open_vocabulary": True}, {"classes": True, "open_vocabulary": True}]
JOBS = {
    "mix": lambda lm, folder: dg.mix([lm, lm]),
    "prior": lambda lm, folder: dg.train(["Mary sleeps ."], 2, prior=lm),
    "arpa": lambda lm, folder: lm.save(folder / "model.arpa"),
    "prune": lambda lm, folder: lm.pruned(1e-4),
}


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: "+".join(kind))
def lm(request, sample_text):
    return dg.train(sample_text, 3, **request.param, counts=False)


@pytest.mark.parametrize("job", JOBS)
def test_a_job_works_or_names_the_part_of_the_model_that_it_takes(job, lm, tmp_path):
    try:
        JOBS[job](lm, tmp_path)
    except dg.InputError as refusal:
        JOBS[job](eval(re.search(r"lm(\.(?!save)\w+(\(\))?)+", str(refusal))[0]), tmp_path)


def test_a_model_without_counts_serves_as_the_prior_that_its_refusal_names(lm):
    with pytest.raises(dg.InputError, match=r"prior= \(--prior\) set to (lm\.closed|this model)") as refusal:
        lm.updated(["a zebra"])
    assert "zebra" in dg.train(["a zebra"], 3, prior=lm if refusal.value.args[0].endswith("this model") else lm.closed)


def test_every_model_has_a_back_off_part_and_a_closed_part(lm):
    assert lm.backoff.info()["kind"] == lm.closed.backoff.closed.info()["kind"] == "back-off"
    assert lm.closed.info()["kind"] != "open-vocabulary"
    with pytest.raises(dg.InputError, match="classes=True"):
        lm.backoff.classmates("Mary")
