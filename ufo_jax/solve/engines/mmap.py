"""The default schedule for marginal MAP.

Mini-buckets that eliminate only the summed variables leave a *relaxation*: an MPE model over the query that values
every assignment at least as highly as the sum does. Its optimum is an upper bound, its solutions are candidates, and a
state that it rules out can be deleted. Deleting states makes the sums narrower, until the relaxation is exact.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from ufo_jax.model.components import parts
from ufo_jax.model.model import Model
from ufo_jax.solve.bracket import Bracket
from ufo_jax.solve.engines import mpe as auto_mpe
from ufo_jax.solve.engines.halves import independent_halves
from ufo_jax.solve.engines.mmap_finders import exact_blocks, fixed_query_tree, maximise
from ufo_jax.solve.engines.polishing import Leads, local_search
from ufo_jax.solve.engines.provers import mini_bucket_search
from ufo_jax.solve.engines.race import Engine, Race, Step, unbounded, within
from ufo_jax.solve.engines.relaxations import with_scopes_merged
from ufo_jax.solve.engines.stages import STEADY, WORST, Stage, Stages, without_hopeless_states
from ufo_jax.solve.incumbents import answer_early
from ufo_jax.solve.reduction import Reduction, simplified
from ufo_jax.solve.scoring import QUICK_BITS
from ufo_jax.solve.searching import Searcher
from ufo_jax.solve.tightening import Ladder, Rung

ENGINES = auto_mpe.ENGINES | {"projection", "relaxation", "free-order", "chains", "blocks"}

_LADDER_MEMORY, _FREE_ORDER_MEMORY, _SUBPROBLEM_MEMORY = 0.45, 0.15, 0.06  # shares of the free memory
_RELAXATION_CELLS = 2**20  # or twice the model's own
_GRACE = {"relaxation": 3e8, "free-order": 3e8}
_FINDING = 0.4  # proofs are rarer than for MPE, so finders get more
_NARROW_BITS = 15
_PROJECTION = 0.3, 4e9  # its handicap at first, and the work after which it is a finder like any other


def solve(bracket: Bracket, engines: frozenset[str] = ENGINES) -> Engine:
    if reduction := simplified(bracket):
        answer_early(bracket, reduction)
        race = Race(bracket, _FINDING)
        race.enter(Stages(race, engines, _GRACE).run(reduction, partial(_stage, bracket)), STEADY)
        yield from race.run()


def _stage(bracket: Bracket, stages: Stages, reduction: Reduction) -> Stage:
    ladder, memory = Ladder(bracket, reduction, _LADDER_MEMORY), int(_SUBPROBLEM_MEMORY * bracket.free_memory)
    yield from mini_bucket_search(ladder, ladder.first_rung())
    plain, model, summed = Searcher(bracket, ladder.reduction), ladder.model, ladder.summed
    mpe, most_cells = partial(auto_mpe.solve, engines=stages.engines), max(_RELAXATION_CELLS, 2 * len(model.log_tables))
    leads = Leads(bracket.budget.seed, memory)
    if bracket.done() or summed.all():
        yield from mini_bucket_search(ladder, ladder.rounds())
        return None
    if "relaxation" in stages.engines and (
        exact := ladder.reduction.without_sums(ladder.orders.tree, most_cells, ladder.memory.cache, bracket.budget)
    ):
        yield from maximise(Searcher(bracket, exact), ladder.memory.arena, mpe, "exact", leads)
        return None
    tree = fixed_query_tree(plain)
    if tree.log2_entries <= QUICK_BITS and (part := parts(model.scopes, model.n_variables)).any():
        yield from independent_halves(plain, part, partial(solve, engines=stages.engines))
        return None

    in_blocks = _NARROW_BITS < tree.log2_entries <= QUICK_BITS  # decides which finder gets a steady share
    stages.enter(
        "projection",
        _favoured(stages, maximise(plain, memory, partial(mpe, finding=_FINDING), "projection", leads)),
        _PROJECTION[0],
    )
    stages.enter("chains", local_search(plain, tree, memory, leads), None if in_blocks else _FINDING)
    stages.enter("blocks", exact_blocks(plain, tree, memory), _FINDING if in_blocks else None)
    yield from ladder.shift_factors()
    stages.enter("free-order", _free_order(ladder, plain, leads), WORST)
    smaller: Reduction | None = None

    def relaxing(rungs: Iterable[Rung | Step]) -> Iterator[Rung | Step]:
        nonlocal smaller
        for rung in rungs:
            if isinstance(rung, Rung):
                leads.learn("constrained", rung.runner)
            if isinstance(rung, Rung) and (relaxed := ladder.reduction.relaxed(rung.runner, most_cells)):
                stages.enter(
                    "relaxation", maximise(Searcher(bracket, relaxed), memory, mpe, "relaxation", leads), WORST
                )
                if "deletion" in stages.engines and bracket.incumbent is not None:
                    shifted: Model = yield from unbounded(ladder.shift_factors_of(relaxed.model))
                    if smaller := without_hopeless_states(bracket, ladder.reduction, with_scopes_merged(shifted)):
                        return
            if isinstance(rung, Step) or "and-or" in stages.engines:
                yield rung
            del rung

    yield from mini_bucket_search(ladder, relaxing(chain(ladder.first_rung(), ladder.rounds())))
    return smaller


def _favoured(stages: Stages, projection: Engine) -> Engine:
    yield from within(_PROJECTION[1], projection)
    stages.enter("projection", projection, None)


def _free_order(ladder: Ladder, searcher: Searcher, leads: Leads) -> Engine:
    """An order that mixes maxima and sums is far narrower. It gives upper bounds and candidates, and no proof."""
    for rung in ladder.unconstrained(_FREE_ORDER_MEMORY).rounds():
        if isinstance(rung, Step):
            yield rung
            continue
        searcher.offer(leads.learn("free", rung.runner), "decoding")
        if rung.runner.plan.buckets.exact:
            return
        del rung
