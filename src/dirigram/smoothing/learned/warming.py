"""A made-up job that needs this folder's kernels and no others. A first run gives it to an idle core."""

import numpy as np

from dirigram.counts.base import Level
from dirigram.counts.detail import Detail
from dirigram.smoothing.learned.cases import observe
from dirigram.smoothing.learned.fitting import Likelihood, Sample, climbed
from dirigram.smoothing.learned.rule import Learned


def warm_up() -> None:
    ids, ones, first = np.zeros(1, np.uint32), np.ones(1, np.float32), np.zeros(1, np.int64)
    level = Level(1, 1, ids, ids, ones, ones, ones, Detail(ones, ids, ids, ones, ids.view(np.int32)))
    rule = Learned.neutral(1).prepared(np.ones((1, 6), np.int64))
    sample = Sample(np.zeros((1, 1), np.int32), np.ones(1), np.ones(1))
    climbed(rule, Likelihood(sample, observe(rule, level, first, first, first)), first, 1, False).split(level)
