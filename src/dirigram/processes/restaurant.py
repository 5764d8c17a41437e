"""The Chinese restaurant process."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dirigram.distributions.base_measure import BaseMeasure, LearningBase
from dirigram.distributions.checks import LARGEST, SMALLEST, as_numbers, as_positive, as_scalar, as_whole
from dirigram.distributions.draws import Seed, Size, generator
from dirigram.errors import InputError
from dirigram.processes import seating
from dirigram.processes.common import OneAtATime, as_base_measure, log_predictive


class OccupiedTable(NamedTuple):
    """A table's label and its number of customers."""

    label: Hashable
    size: int


@dataclass(eq=False, slots=True)
class _Seats:
    label: Hashable
    size: int = 0


@dataclass(slots=True)
class _Dish:
    """The customers with one label, by chair, and the number of their tables."""

    chairs: list[int] = field(default_factory=list)
    tables: int = 0


class ChineseRestaurant(OneAtATime):
    """A Dirichlet process one draw at a time, or with a discount d a Pitman-Yor process.

    With n customers at t tables, the next joins a table with probability (size − d) / (α + n), or opens one with
    (α + d·t) / (α + n) and labels it from the base. Without a base, tables are labelled 0, 1, 2, ...

    If the base is a restaurant, each table here is a customer there, and the two share a random generator unless
    `random_state` is given. Any other base that has `table_opened(label)` and `table_closed(label)` is told likewise.
    Unlike the distributions, a restaurant changes in place.

    Args:
        concentration: α, which must be above −d.
        base: The prior mean: a mapping from outcome to probability, or anything with `logpmf` and `rvs`.
        discount: d, at least 0 and below 1.
        random_state: A seed or a NumPy generator.
        rng: SciPy's newer name for `random_state`.

    Examples:
        >>> restaurant = ChineseRestaurant(1, {"a": 0.5, "b": 0.5})
        >>> restaurant.seat("a")
        'a'
        >>> print(restaurant.pmf("a").round(2))
        0.75
    """

    def __init__(
        self,
        concentration: float,
        base: BaseMeasure | Mapping[Any, float] | None = None,
        discount: float = 0.0,
        *,
        random_state: Seed = None,
        rng: Seed = None,
    ) -> None:
        self._discount = as_scalar(as_numbers(discount, "the discount"), "the discount")
        self._concentration = as_scalar(as_numbers(concentration, "the concentration"), "the concentration")
        if not 0 <= self._discount < 1:
            raise InputError(f"the discount must be at least 0 and below 1; found {discount}")
        if not SMALLEST <= self._concentration + self._discount <= LARGEST:
            raise InputError(f"the concentration must be finite and above minus the discount; found {concentration}")
        self.base = None if base is None else as_base_measure(base)
        self._parent = base if isinstance(base, ChineseRestaurant) else None
        self._learner = base if isinstance(base, LearningBase) else None
        if hasattr(base, "table_opened") != hasattr(base, "table_closed"):
            raise InputError("a base measure that learns needs both table_opened(label) and table_closed(label)")
        if random_state is not None or rng is not None:
            self._random: np.random.Generator = generator(random_state, rng)
        else:
            self._random = np.random.default_rng() if self._parent is None else self._parent._random
        # A random chair leads to a table in proportion to its size, so seating and removing take constant time.
        self._chairs: list[_Seats | None] = []
        self._vacant: list[int] = []
        self._dishes: dict[Hashable, _Dish] = {}
        self._tables: dict[_Seats, None] = {}
        self._opened = 0

    @property
    def concentration(self) -> float:
        """α."""
        return self._concentration

    @property
    def discount(self) -> float:
        """d."""
        return self._discount

    @property
    def customers(self) -> int:
        """The number of customers."""
        return len(self._chairs) - len(self._vacant)

    @property
    def table_count(self) -> int:
        """The number of tables."""
        return len(self._tables)

    @property
    def tables(self) -> list[OccupiedTable]:
        """The tables, oldest first."""
        return [OccupiedTable(table.label, table.size) for table in self._tables]

    @property
    def counts(self) -> dict[Hashable, int]:
        """The number of customers with each label."""
        return {label: len(dish.chairs) for label, dish in self._dishes.items()}

    def seat(self, label: Hashable = None) -> Any:
        """Seat a customer, at a random table that has the label or at a new one.

        Args:
            label: The customer's label. Without one, the process draws the table and so the label.

        Returns:
            The label.
        """
        if label is None:
            table = self._old_table(self._random) or self._open(self._new_label())
        else:
            table = self._table_for(label)
        chair = self._vacant.pop() if self._vacant else len(self._chairs)
        self._chairs[chair : chair + 1] = [table]
        self._dishes[table.label].chairs.append(chair)
        table.size += 1
        return table.label

    def remove(self, label: Hashable) -> None:
        """Remove a random customer with this label. A table that is left empty goes too."""
        dish = self._dishes.get(label)
        if dish is None:
            raise InputError(f"no customer has the label {label!r}")
        position = int(self._random.random() * len(dish.chairs))
        chair, dish.chairs[position] = dish.chairs[position], dish.chairs[-1]
        dish.chairs.pop()
        table, self._chairs[chair] = self._chairs[chair], None
        assert table is not None
        self._vacant.append(chair)
        table.size -= 1
        if table.size == 0:
            del self._tables[table]
            dish.tables -= 1
            if dish.tables == 0:
                del self._dishes[label]
            if self._learner is not None:
                self._learner.table_closed(label)

    def table_opened(self, label: Hashable) -> None:
        """As the base of another restaurant: seat a customer for its new table, which has this `label`."""
        self.seat(label)

    def table_closed(self, label: Hashable) -> None:
        """As the base of another restaurant: remove the customer for its emptied table, which had this `label`."""
        self.remove(label)

    def rvs(self, size: Size = None, random_state: Seed = None, *, rng: Seed = None) -> Any:
        """Independent draws of the next customer's label. Nobody is seated.

        Args:
            size: The number of draws.
            random_state: A seed or a NumPy generator; by default the restaurant's own.
            rng: SciPy's newer name for `random_state`.

        Returns:
            One label, or a list of `size`.
        """
        return self._draws(size, self._random if random_state is None and rng is None else generator(random_state, rng))

    def new_table_probability(self) -> float:
        """The probability that the next customer opens a table."""
        return self._strength() / (self._concentration + self.customers) if self._tables else 1.0

    def log_seating_probability(self, *, labels: bool = False) -> float:
        """The log probability that the customers are grouped into these tables.

        With `labels`, that of drawing the tables' labels from the base is added. A base that learns from them, such
        as a restaurant, accounts for them itself, so the sum over a hierarchy is its joint log probability.
        """
        log_p = seating.Seatings.of([self._sizes()]).log_probability(self._concentration, self._discount)
        if labels and self.base is not None and self._learner is None:
            log_p += sum(dish.tables * self._log_base(label) for label, dish in self._dishes.items())
        return log_p

    def expected_tables(self, customers: Any = None) -> Any:
        """The expected number of tables once this many customers have entered an empty restaurant (default: as now)."""
        customers = as_whole(self.customers if customers is None else customers, "customers")
        return seating.expected_tables(customers, self._concentration, self._discount)

    def resample_concentration(
        self, prior: tuple[float, float] = (1.0, 0.1), *, tied: Iterable["ChineseRestaurant"] = ()
    ) -> float:
        """Replace α by a draw given the seating.

        Args:
            prior: The shape and rate of a Gamma prior on α.
            tied: Other restaurants that share α and d with this one. Their seatings count too, and they change with
                it.

        Returns:
            The new α.
        """
        group, seatings = self._tie(tied)
        alpha = seating.resample_concentration(
            seatings, self._concentration, self._discount, _pair(prior), self._random
        )
        for restaurant in group:
            restaurant._concentration = alpha
        return alpha

    def resample_discount(
        self, prior: tuple[float, float] = (1.0, 1.0), *, tied: Iterable["ChineseRestaurant"] = ()
    ) -> float:
        """Replace d by a draw given the seating.

        Args:
            prior: The parameters (a, b) of a Beta prior on d.
            tied: Other restaurants that share α and d with this one. Their seatings count too, and they change with
                it.

        Returns:
            The new d.
        """
        group, seatings = self._tie(tied)
        discount = seating.resample_discount(seatings, self._concentration, self._discount, _pair(prior), self._random)
        for restaurant in group:
            restaurant._discount = discount
        return discount

    def __repr__(self) -> str:
        parameters = f"concentration={self._concentration:g}, discount={self._discount:g}"
        return f"ChineseRestaurant({parameters}; {self.customers} customers at {self.table_count} tables)"

    def _sizes(self) -> list[int]:
        return [table.size for table in self._tables]

    def _strength(self) -> float:
        """The weight of a new table."""
        return self._concentration + self._discount * len(self._tables)

    def _kept(self, label: Hashable) -> float:
        """The weight of the tables with this label."""
        dish = self._dishes.get(label)
        return 0.0 if dish is None else len(dish.chairs) - self._discount * dish.tables

    def _log_base(self, label: Hashable) -> float:
        if self._parent is not None:
            return self._parent._log_probability(label)
        if self.base is None:
            return 0.0 if label == self._opened else -math.inf
        return float(self.base.logpmf(label))

    def _log_probability(self, label: Hashable) -> float:
        log_base = self._log_base(label)
        if not self._tables:
            return log_base
        return log_predictive(self._kept(label), self._strength(), log_base, self._concentration + self.customers)

    def _old_table(self, random: np.random.Generator) -> _Seats | None:
        """The table that the next customer joins, if any."""
        if random.random() < self.new_table_probability():
            return None
        return self._pick(range(len(self._chairs)), random)

    def _pick(self, chairs: range | list[int], random: np.random.Generator) -> _Seats:
        """One of the tables of these chairs, in proportion to size − d: by size, then rejecting d / size of them."""
        while True:
            table = self._chairs[chairs[int(random.random() * len(chairs))]]
            if table is not None and random.random() * table.size >= self._discount:
                return table

    def _table_for(self, label: Hashable) -> _Seats:
        if not isinstance(label, Hashable):
            raise InputError(f"seat() takes one label, not {label!r:.80}")
        kept, log_base = self._kept(label), self._log_base(label)
        if kept and self._random.random() * (kept + self._strength() * math.exp(log_base)) < kept:
            return self._pick(self._dishes[label].chairs, self._random)
        if log_base == -math.inf:
            raise InputError(f"the label {label!r} has no table, and the base measure gives it no probability")
        return self._open(self._told(label))

    def _new_label(self) -> Hashable:
        if self._parent is not None:
            return self._parent.seat()
        return self._told(self._base_draw(self._random))

    def _told(self, label: Hashable) -> Hashable:
        """The label of a new table, once a base that learns has heard of it."""
        if self._learner is not None:
            self._learner.table_opened(label)
        return label

    def _base_draw(self, random: np.random.Generator) -> Hashable:
        return self._opened if self.base is None else self.base.rvs(random_state=random)

    def _draw(self, random: np.random.Generator) -> Hashable:
        table = self._old_table(random)
        return self._base_draw(random) if table is None else table.label

    def _open(self, label: Hashable) -> _Seats:
        table = _Seats(label)
        self._tables[table] = None
        self._dishes.setdefault(label, _Dish()).tables += 1
        self._opened += 1
        return table

    def _tie(self, tied: Iterable["ChineseRestaurant"]) -> tuple[list["ChineseRestaurant"], seating.Seatings]:
        group = list(dict.fromkeys([self, *tied]))
        if self._concentration < SMALLEST:
            raise InputError(f"resampling needs a positive concentration; found {self._concentration}")
        if any((other.concentration, other.discount) != (self._concentration, self._discount) for other in group):
            raise InputError("tied restaurants must have the same concentration and discount")
        return group, seating.Seatings.of(restaurant._sizes() for restaurant in group)


def _pair(prior: tuple[float, float]) -> tuple[float, float]:
    values = as_positive(prior, "the parameters of the prior")
    if values.shape != (2,):
        raise InputError(f"the prior needs two parameters; found {prior!r}")
    return values[0], values[1]
