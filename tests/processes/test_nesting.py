"""Base measures that learn from tables, and language models of characters as bases."""

import math
from collections import Counter

import pytest

import dirigram as dg


class Fixed:
    def __init__(self):
        self.measure, self.tables = dg.Categorical({"a": 0.5, "b": 0.5}), Counter()
        self.logpmf, self.rvs = self.measure.logpmf, self.measure.rvs


class HalfTold(Fixed):
    def table_opened(self, label):
        self.tables[label] += 1


class Told(HalfTold):
    def table_closed(self, label):
        self.tables[label] -= 1


def test_a_base_is_told_of_every_table():
    restaurant = dg.ChineseRestaurant(3, base := Told(), 0.5, random_state=0)
    labels = [restaurant.seat(label) for label in ["a", None, "b", None] * 10]
    assert restaurant.log_seating_probability(labels=True) == restaurant.log_seating_probability()
    for label in labels:
        assert +base.tables == Counter(table.label for table in restaurant.tables)
        restaurant.remove(label)
    assert base.tables == {"a": 0, "b": 0}


def test_half_of_the_protocol_is_refused():
    with pytest.raises(dg.InputError, match="needs both"):
        dg.ChineseRestaurant(1, HalfTold())


def test_a_model_of_characters_is_a_base():
    model = dg.train(["a", "ab", "b", "a"], 2, "kneser-ney", tokenizer="chars")
    process = dg.DirichletProcess(1, model)
    assert process.logpmf("ab") == pytest.approx(model.score("ab") * math.log(10))
    assert process.pmf("z") == process.pmf(" a") == process.pmf(3) == 0
    draws = Counter(process.rvs(1500, random_state=0))
    for string, count in draws.most_common(6):
        assert count / 1500 == pytest.approx(process.pmf(string), abs=0.04)
    with pytest.raises(dg.InputError, match='tokenizer="chars"'):
        dg.ChineseRestaurant(1, dg.train(["a b"], 2))
