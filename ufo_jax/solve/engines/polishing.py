"""Local search for marginal MAP: it polishes the incumbent, and crosses it with the leads that other engines leave."""

import itertools
from collections import deque
from collections.abc import Generator, Iterable

import numpy as np

from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.runner import Runner
from ufo_jax.model.model import Model
from ufo_jax.ragged import Ints, Ragged, from_matrix, stack
from ufo_jax.search.chains import LONGEST, Chains
from ufo_jax.search.heuristic import Lookups, decode, heuristic
from ufo_jax.solve.engines.race import Engine, Step
from ufo_jax.solve.searching import BURST, Searcher
from ufo_jax.solve.summing.beliefs import Beliefs
from ufo_jax.structure.mini_buckets import Limit, partition
from ufo_jax.structure.pseudo_tree import PseudoTree

_CACHED_BITS = 24.5  # of the entries of a sum; one change must be over before the clock is missed
_CACHE_BYTES = 40  # for each entry of the model and each cell of a message
_CHEAP_SWEEP = 2 * 10**7  # of single changes; above this, leads are not polished and chains stay short
_RIVAL = 4.0  # a different assignment this close to the incumbent is polished as well
_NOISE = 0.15, 0.3, 0.5
_HEAT = np.array([1.0, 0.6, 0.4, 0.25, 0.1, 0.0])
_WORK = 1.6  # nanoseconds for each of the chains' own units


class Leads:
    """Assignments that may be good in parts."""

    def __init__(self, seed: int, memory: int) -> None:
        self.waiting, self.random, self._memory = deque[Ints](maxlen=8), np.random.default_rng(seed), memory
        self._guides: dict[str, Lookups] = {}
        self._seen: set[int] = set()

    def add(self, states: Ints) -> None:
        if (key := hash(states.tobytes())) not in self._seen:
            self._seen.add(key)
            self.waiting.append(states)

    def learn(self, kind: str, runner: Runner[Plan]) -> Ints:
        """Decodes finished messages, and keeps the latest of each kind that fit, to decode again with noise."""
        lookups = heuristic(runner.plan.buckets, runner.plan.address, runner.cells)
        if runner.plan.memory < self._memory / 2:
            self._guides[kind] = lookups
        self.add(states := decode(lookups))
        return states

    def take(self) -> Ints | None:
        if self.waiting or not self._guides:
            return self.waiting.pop() if self.waiting else None
        guides = list(self._guides.values())
        lookups = guides[self.random.integers(len(guides))]
        return decode(lookups, noise=self.random.gumbel(0, self.random.choice(_NOISE), lookups.sizes.sum()))


def local_search(searcher: Searcher, tree: PseudoTree, memory: int, leads: Leads) -> Engine:
    """`tree` is that of the sum under a fixed query."""
    model = searcher.model
    if tree.log2_entries > _CACHED_BITS or _CACHE_BYTES * (2**tree.log2_message_cells + len(model.log_tables)) > memory:
        yield from _believed_changes(searcher, memory)
    else:
        yield Step(100 * len(model.log_tables) + 3000 * model.n_variables)
        yield from _Polisher(searcher, tree, leads).run()


class _Polisher:
    def __init__(self, searcher: Searcher, tree: PseudoTree, leads: Leads) -> None:
        model, self._searcher, self._bracket, self._leads = searcher.model, searcher, searcher.bracket, leads
        buckets = partition(model.scopes.where(searcher.summed[model.scopes.items]), tree, Limit())
        self._chains, self._cheap = Chains(model, searcher.summed, buckets, searcher.budget.seed), False

    def run(self) -> Engine:
        polished, incumbent = -np.inf, self._searcher.incumbent
        for turn in itertools.count():
            if self._bracket.value > polished and not self._leads.waiting:
                value, work = self._bracket.value, self._chains.work
                yield from self._sweeps(incumbent(), [(1, 0.0)])
                self._cheap = self._chains.work - work < _CHEAP_SWEEP
                if self._bracket.value == value:
                    polished = value
                    yield from self._sweeps(incumbent(), [(8, 0.0)] if self._cheap else [])
            heating = turn % (4 if self._cheap else 16) == 0 and not self._leads.waiting
            if heating or (lead := self._leads.take()) is None:
                length, heat = (
                    self._leads.random.choice([1, 1, 3, 8] if self._cheap else [1, 2]),
                    self._leads.random.random(),
                )
                temperatures = np.repeat(heat * _HEAT * (1 + (length > 1)), 8 if self._cheap and length == 1 else 1)
                yield from self._sweeps(incumbent(), [(length, t) for t in temperatures])
                lead = self._chains.current
            elif self._cheap:
                lead = yield from self._sweeps(lead, [(1, 0.0), (1, 0.0), (2, 0.0)])
            crossed = yield from self._sweeps(incumbent(), [(LONGEST, 0.0)], lead)
            lead = yield from self._sweeps(lead, [(LONGEST if self._cheap else 2, 0.0)], crossed)
            if self._cheap and self._bracket.value - _RIVAL < self._chains.value and (lead != crossed).sum() > LONGEST:
                yield from self._sweeps(lead, [(3, 0.3), (8, 0.0)])

    def _sweeps(
        self, start: Ints, sweeps: Iterable[tuple[int, float]], goal: Ints | None = None
    ) -> Generator[Step, None, Ints]:
        """Each has a length of chain and a temperature. They end early if another engine overtakes them."""
        chains, bracket, scorer, known = self._chains, self._bracket, self._searcher.scorer, self._bracket.value
        chains.restart(start, goal)
        for done, (length, temperature) in enumerate(sweeps):
            while chains.sweeps == done and (bracket.value == known or self._cheap or goal is not None):
                work = chains.work
                chains.advance(BURST // 2, length, temperature)
                if chains.value > bracket.value + bracket.gap and (chains.sweeps > done or 2 * scorer.work < work):
                    self._searcher.offer(chains.best, "local search")
                    known = bracket.value
                yield Step(10**5 + _WORK * (chains.work - work))
        if bracket.value != known and not self._cheap and goal is None:
            self._leads.waiting.append(chains.best)
        return chains.best


def _believed_changes(searcher: Searcher, memory: int) -> Engine:
    """For sums too wide to keep. Under the leader, belief propagation tells what each single change would gain."""
    model, query = searcher.model, np.flatnonzero(~searcher.summed)
    literals = model.literals.take(query)
    clamps = Ragged(literals.start, np.zeros(len(literals.items)))
    clamped = Model(model.sizes, stack(model.scopes, from_matrix(query)), stack(model.tables, clamps))
    if not Beliefs.fit(clamped, searcher.budget, memory):
        return
    beliefs = Beliefs(clamped, searcher.budget)
    while True:
        leader, states = searcher.bracket.leader, searcher.incumbent()
        kept = literals.positions == states[query][literals.owners]
        yield from beliefs.settle(np.append(model.log_tables, np.where(kept, 0, -np.inf)))
        pull = beliefs.pull(model.n_factors)[literals.items].clip(-1e9)
        gain = pull - pull[kept][literals.owners]
        rising = np.argsort(gain, kind="stable")
        gaining = rising[gain[rising] > 0]
        for changes in [gaining, gaining[len(gaining) // 2 :], *rising[::-1, None]]:
            changed = states.copy()
            changed[query[literals.owners[changes]]] = literals.positions[changes]
            searcher.offer(changed, "local search")
            yield Step(30 * len(model.scopes.items))
            if searcher.bracket.leader is not leader:
                break
        while searcher.bracket.leader is leader:
            yield Step(BURST)
