"""WMB-JG: weighted mini-buckets iterated over their join graph, tightening shifts and weights (Liu and Ihler).

A backward pass gives each mini-bucket a *context* table, such that its belief is exp((F + context) / w), with
F all that it holds. The next forward pass matches the beliefs on each separator, by a damped step. The slope
of the bound in a weight is the entropy of the mini-bucket's variable given its other variables, so weight
moves towards the mini-buckets where that is low.

A maximum has no beliefs to speak of, so maximised variables are softened by a temperature that falls with
each iteration; one more forward pass, at temperature zero, then gives the bound.
"""

import math
from typing import NamedTuple

import numpy as np

from ufo_jax.bounds.elimination import MiniBucketTables
from ufo_jax.bounds.plan import Plan
from ufo_jax.bounds.program import EXP, FLOOR, LOG, Builder, Program, Term
from ufo_jax.ragged import Bools, Ints
from ufo_jax.structure.mini_buckets import MiniBuckets

_COOLING = 0.1  # the part of the way to the last temperature, in log, that each iteration goes
_LEAST_SHARE = 0.002  # smaller weights gain little, and make the steps unstable
_FAINTEST = 25.0  # beliefs are raised to exp(−this), or the shifts of hopeless states would grow without end
_DECAY = 0.8  # of the weights' step, so that they settle and the shifts can follow
_MANY_CHILDREN = 8
_TILT = 0.05  # entropies are taken as Rényi's of order 1 − this, which a power sum can compute


class Steps(NamedTuple):
    shift: float
    weight: float  # 0 keeps the weights equal
    temperatures: tuple[float, float]  # the first, and the one that cooling tends to


def plan_join_graph(buckets: MiniBuckets, summed: Bools, steps: Steps) -> Plan:
    graph = _JoinGraph(buckets, summed, steps)
    build, tables = graph.build, graph.tables
    tables.clear_shifts()
    build.contract(0, graph.context[graph.live], [])
    tables.match(graph.hard_weight, graph.equal_share, build.minus_one)
    tables.eliminate(graph.hard_weight)
    start = build.program()
    step = None if buckets.exact else graph.iteration()
    return tables.plan(start, step, graph.hard_weight)


class _JoinGraph:
    """Arrays go by mini-bucket. A share is the part of its bucket's weight that a mini-bucket has.

    Only *live* mini-buckets, those with a split at or below them, have beliefs and scalars of their own.
    """

    def __init__(self, buckets: MiniBuckets, summed: Bools, steps: Steps) -> None:
        self.buckets, self.learns, variable = buckets, steps.weight > 0, buckets.variable
        self.build = build = Builder(buckets.tree.sizes, buckets.tree.rank, buckets.factor_scopes)
        self.tables = MiniBucketTables(build, buckets, build.factors, shifted=True)
        self.live, parts = np.flatnonzero(~buckets.settled[variable]), buckets.parts[variable]
        self.parent = np.append(buckets.home[buckets.n_factors :], len(variable) - 1)
        self.context = np.full(len(variable), build.zero)
        self.context[self.live] = build.tables(buckets.messages.take(self.live))

        # A mini-bucket with many children adds up its inputs once, or planning would grow with their square.
        self._crowded = np.flatnonzero(np.bincount(self.parent[self.live[:-1]]) > _MANY_CHILDREN)
        self._gathered = build.tables(buckets.clusters.take(self._crowded), lifetime=self._crowded)

        first, last = map(math.log, steps.temperatures)
        self.log_temperature, self.keep, self.chill = build.scalars([first, 1 - _COOLING, _COOLING * last]).tolist()
        numbers = [math.log(steps.shift), -steps.shift, -steps.weight / _TILT, _LEAST_SHARE, _FAINTEST, -_FAINTEST]
        self.log_step, self.minus_step, self.descent, self.least, self.lift, self.drop = build.scalars(numbers).tolist()
        self.tilt, self.untilt, self.decay = build.scalars([_TILT, 1 - _TILT, _DECAY]).tolist()

        sums = np.append(summed, True)[variable]
        self.softened, self.warmth = not sums.all(), np.where(sums, build.zero, self.log_temperature)
        self.equal_share, self.log_share = build.scalars(1 / parts), build.scalars(-np.log(parts))
        self.weight, self.inverse = build.scalars(1 / parts), build.scalars(parts)
        self.hard_weight = np.where(sums, self.weight, build.zero)
        self.stride, self.entropy, self.spare, self.other = build.scalars(np.zeros(4 * len(parts))).reshape(4, -1)

    def iteration(self) -> Program:
        build, split = self.build, self.tables.split
        if not self.softened:
            self.backward()
        if self.learns:
            self.descend()
        self.refresh_weights(np.arange(len(self.parent)) if self.softened else split)
        self.tables.match(self.weight, self.stride, self.minus_step, [(build.one, self.context[split])])
        self.tables.eliminate(self.weight, None if self.softened else self.live)
        if self.softened:
            self.backward()
            self.tables.eliminate(self.hard_weight)
            cooled: list[Term] = [(self.keep, self.log_temperature), (build.one, self.chill)]
            build.contract(0, np.array([self.log_temperature]), cooled)
        return build.program()

    def refresh_weights(self, rows: Ints) -> None:
        build, split = self.build, self.tables.split
        build.contract(
            0, self.stride[split], [(build.one, self.log_share[split]), (build.one, self.log_step)], then=EXP
        )
        for target, sign in ((self.weight, build.one), (self.inverse, build.minus_one)):
            build.contract(0, target[rows], [(sign, self.log_share[rows]), (sign, self.warmth[rows])], then=EXP)
        build.next_phase()

    def backward(self) -> None:
        """context = w / wₚ · (the parent's log belief on the message's scope, times wₚ) − message."""
        build, tables, rows = self.build, self.tables, self.live[:-1]
        parent, root, when = self.parent[rows], self.live[-1:], len(self.parent) - self.parent[rows]
        context, ratio = self.context[rows], self.spare[rows]
        build.contract(0, self.context[root], [(build.minus_one, tables.message[root])])
        crowded = self._crowded
        build.contract(len(self.parent) - crowded, self._gathered, tables.terms(crowded))
        through = np.isin(parent, crowded)
        for some, held in (
            (~through, tables.terms(parent[~through])),
            (through, [(build.one, self._gathered[np.searchsorted(crowded, parent[through])])]),
        ):
            above = parent[some]
            belief = [*held, (build.one, self.context[above]), (self.lift, self.weight[above])]
            build.contract(when[some], context[some], belief, self.weight[above], then=FLOOR)
        build.contract(when, ratio, [(self.weight[rows], self.inverse[parent])])
        scaled: list[Term] = [(ratio, context), (self.drop, self.weight[rows])]
        build.contract(when, context, [*scaled, (build.minus_one, tables.message[rows])])
        build.next_phase()
        if self.learns:
            self.measure_entropies()

    def measure_entropies(self) -> None:
        """log Σ belief · exp(−tilt · (F − message) / w), which is about tilt · entropy."""
        build, tables, rows = self.build, self.tables, self.tables.split
        inverse, tilted, untilted = self.inverse[rows], self.spare[rows], self.other[rows]
        build.contract(0, tilted, [(self.tilt, inverse)])
        build.contract(0, untilted, [(self.untilt, inverse)])
        terms = [*tables.terms(rows, untilted), (inverse, self.context[rows]), (tilted, tables.message[rows])]
        build.contract(0, self.entropy[rows], terms, build.one, then=FLOOR)
        build.next_phase()

    def descend(self) -> None:
        """Each share is scaled by exp(−step · entropy), and those of a bucket are normalised again."""
        build, one, rows = self.build, self.build.one, self.tables.split
        members, log_share, scaled = self.tables.members.mapped(rows), self.log_share[rows], self.spare[rows]
        log_total = self.other[members.items[members.start[:-1]]]
        build.contract(0, scaled, [(one, log_share), (self.descent, self.entropy[rows])], then=EXP)
        build.contract(0, scaled, [(one, scaled), (one, self.least)])
        build.contract(0, log_total, [(one, members.mapped(self.spare))], then=LOG)
        build.contract(0, log_share, [(one, scaled)], then=LOG)
        build.contract(0, log_share, [(one, log_share), (build.minus_one, log_total[self.tables.bucket])])
        build.contract(0, np.array([self.descent]), [(self.decay, self.descent)])
        build.next_phase()
