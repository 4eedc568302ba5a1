"""The algorithms for MPE and marginal MAP, as users name them."""

import functools
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from ufo_jax.errors import InputError
from ufo_jax.model.options import at_least, named, non_negative
from ufo_jax.search import best_first, weighted
from ufo_jax.search.driver import Setting
from ufo_jax.search.rotating import Rotating
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.cutset import eliminate
from ufo_jax.solve.daoopt import PARAMETER_SETS, run_pipeline
from ufo_jax.solve.engines import mmap as auto_mmap
from ufo_jax.solve.engines import mpe as auto_mpe
from ufo_jax.solve.engines.race import finish
from ufo_jax.solve.heuristics import Heuristic
from ufo_jax.solve.incumbents import STARTERS, by_discrepancies, by_local_search
from ufo_jax.solve.parallel.splitting import Search, depth_first
from ufo_jax.solve.schedule import Guide, Schedule, begin
from ufo_jax.structure.pseudo_tree import SPACES, SpaceName

Order = Iterable[int] | None


@dataclass(frozen=True)
class Algorithm:
    sums: ClassVar[bool] = True  # whether it can do marginal MAP

    def run(self, bracket: Bracket, order: Order) -> Schedule | None:
        """Narrows the bracket. Returns the schedule, if it had one, so that its heuristic can serve again."""
        schedule = begin(bracket, self.guide(order))
        if schedule:
            self.drive(schedule)
        return schedule

    def guide(self, order: Order) -> Guide:
        return Guide(order=order)

    def drive(self, schedule: Schedule) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Auto(Algorithm):
    """Simplification, then a race of engines on one schedule of growing effort. `without` names any to leave out."""

    without: Collection[str] = ()

    def __post_init__(self) -> None:
        for name in self.without:
            named(dict.fromkeys(sorted(auto_mmap.ENGINES)), name, "an engine")

    def run(self, bracket: Bracket, order: Order) -> None:
        solve = auto_mmap.solve if bracket.problem.summed.any() else auto_mpe.solve
        finish(solve(bracket, auto_mmap.ENGINES - set(self.without)))
        if "and-or" not in self.without:  # memory or time allowed no rung to stay on
            AOBB().run(bracket, order)


@dataclass(frozen=True)
class Guided(Algorithm):
    """By default the heuristic grows. Given an i-bound it is built once, at that; or it can be handed in."""

    i_bound: int | None = None
    _: KW_ONLY
    heuristic: Heuristic | None = None

    def __post_init__(self) -> None:
        if self.i_bound is not None:
            at_least(0, self.i_bound, "the i-bound")
        if not isinstance(self.heuristic, Heuristic | None):
            raise InputError("a heuristic comes from `bound` or `bound_batch`")

    def guide(self, order: Order) -> Guide:
        if self.heuristic and (self.i_bound is not None or order is not None):
            raise InputError("a heuristic brings its own order and i-bound")
        return Guide(self.i_bound, order, self.heuristic)


@dataclass(frozen=True, kw_only=True)
class AOBB(Guided):
    """Depth-first AND/OR branch and bound, which cores and workers share. Its variants below use one core."""

    initial: Literal["decode", "lds", "gls", "none"] = "decode"  # how each heuristic is used for an incumbent
    space: SpaceName = "and-or-graph"

    def __post_init__(self) -> None:
        super().__post_init__()
        named(STARTERS, self.initial, "initial")
        if not named(SPACES, self.space, "the space").branching and self.heuristic:
            raise InputError("a heuristic brings its own pseudo tree, so it cannot serve an OR space")

    def guide(self, order: Order) -> Guide:
        return super().guide(order)._replace(space=self.space)

    def drive(self, schedule: Schedule) -> None:
        schedule.run(functools.partial(self.search, budget=schedule.budget), STARTERS[self.initial])

    def search(self, setting: Setting, budget: Budget) -> Search:
        return depth_first(setting, budget)


@dataclass(frozen=True, kw_only=True)
class BRAOBB(AOBB):
    """Breadth-rotating branch and bound: independent subproblems take turns of about `turn` OR nodes."""

    turn: int = 1000

    def search(self, setting: Setting, budget: Budget) -> Search:
        return Rotating(setting, at_least(1, self.turn, "the turn"))


@dataclass(frozen=True, kw_only=True)
class AOBF(AOBB):
    """Best-first search that keeps every node. At the memory limit it goes on as RBFAOO."""

    def search(self, setting: Setting, budget: Budget) -> Search:
        return best_first.BestFirst(setting)


@dataclass(frozen=True, kw_only=True)
class RBFAOO(AOBB):
    """Recursive best-first search in a cache of bounded size. A state is kept until it trails by `overestimate`."""

    overestimate: float = 1.0  # in natural log

    def search(self, setting: Setting, budget: Budget) -> Search:
        return best_first.RecursiveBestFirst(setting, non_negative(self.overestimate, "the overestimate"))


@dataclass(frozen=True, kw_only=True)
class Hybrid(RBFAOO):
    """Best-first and depth-first turns, which improve the upper and the lower bound together."""

    def search(self, setting: Setting, budget: Budget) -> Search:
        return best_first.Hybrid(setting, non_negative(self.overestimate, "the overestimate"))


@dataclass(frozen=True, kw_only=True)
class Weighted(AOBB):
    """Branch and bound with its heuristic inflated by a weight that falls to 1."""

    weight: float = 4.0

    def search(self, setting: Setting, budget: Budget) -> Search:
        if not 1 <= non_negative(self.weight, "the weight") <= 1000:
            raise InputError(f"the weight must lie between 1 and 1000, not {self.weight}")
        return weighted.Weighted(setting, self.weight)


@dataclass(frozen=True, kw_only=True)
class LDS(Guided):
    """Limited discrepancy search by itself. Its upper bound is only that of its heuristic."""

    discrepancies: int = 2

    def drive(self, schedule: Schedule) -> None:
        if setting := schedule.next_setting(16 * schedule.first_effort):
            by_discrepancies(schedule, setting, math.inf, at_least(0, self.discrepancies, "the discrepancies"))


@dataclass(frozen=True, kw_only=True)
class GLS(Guided):
    """Guided local search by itself, up to the time limit, or else for about a second."""

    def drive(self, schedule: Schedule) -> None:
        if setting := schedule.next_setting(schedule.first_effort):
            by_local_search(schedule, setting, math.inf if schedule.budget.time_limit < math.inf else 10**9)


@dataclass(frozen=True)
class Daoopt(Algorithm):
    """daoopt's pipeline, with one of its three parameter sets. No stage takes over a tenth of the time limit."""

    parameter_set: int = 1

    def __post_init__(self) -> None:
        if self.parameter_set not in PARAMETER_SETS:
            raise InputError(f"the parameter set must be 1, 2 or 3, not {self.parameter_set!r}")

    def drive(self, schedule: Schedule) -> None:
        run_pipeline(schedule, PARAMETER_SETS[self.parameter_set])


@dataclass(frozen=True)
class BE(Algorithm):
    """Exact bucket elimination, conditioning on a cutset if the memory limit demands it."""

    def run(self, bracket: Bracket, order: Order) -> None:
        eliminate(bracket, order)


@dataclass(frozen=True)
class MILP(Algorithm):
    """The 0-1 program, solved by HiGHS."""

    sums: ClassVar[bool] = False

    def run(self, bracket: Bracket, order: Order) -> None:
        from ufo_jax.solve.integer_program import solve_program  # HiGHS is loaded only when it is wanted

        if order is not None:
            raise InputError("the 0-1 program has no use for an order")
        solve_program(bracket)


ALGORITHMS: dict[str, Callable[..., Algorithm]] = {
    "auto": Auto,
    "aobb": AOBB,
    "braobb": BRAOBB,
    "aobf": AOBF,
    "rbfaoo": RBFAOO,
    "hybrid": Hybrid,
    "weighted": Weighted,
    "lds": LDS,
    "gls": GLS,
    "be": BE,
    "milp": MILP,
    **{f"daoopt{number}": functools.partial(Daoopt, number) for number in PARAMETER_SETS},
}
