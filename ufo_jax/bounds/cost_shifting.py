"""Dual decomposition by cost shifting between *regions*: FGLP on the factors, JGLP on mini-bucket cliques.

Each region sends a table m to each of its separators. The model then equals Σ (region − Σ m) over the regions
plus Σ (Σ m) over the separators, whatever the m are, and the sum of those parts' maxima bounds the MPE.

A sweep visits the separators in order. Each collects its regions' max-marginals, then hands the total on to
those that the sweep will come to again, as TRW-S does (Kolmogorov), so that one sweep carries information across
the whole model. Neither move can raise the bound. With a sum in the task, the bound is that of a weighted
mini-bucket pass over the shifted regions.
"""

import numpy as np

from ufo_jax.bounds.elimination import Elimination, weights
from ufo_jax.bounds.plan import Plan, assemble
from ufo_jax.bounds.program import Builder, Program, Term
from ufo_jax.ragged import Bools, Ints, Ragged, from_matrix, group, stack
from ufo_jax.structure.mini_buckets import Limit, partition
from ufo_jax.structure.pseudo_tree import PseudoTree
from ufo_jax.structure.regions import Regions


def plan_cost_shifting(scopes: Ragged, regions: Regions, tree: PseudoTree, summed: Bools) -> Plan:
    build = Builder(tree.sizes, tree.rank, scopes)
    shifting = _Shifting(build, regions)
    parts = stack(regions.scopes, regions.separators)
    buckets, shifted = partition(parts, tree, Limit(i_bound=0)), build.tables(parts)
    elimination = Elimination(build, buckets, shifted, weights(buckets, summed, "uniform"))

    def write_parts() -> Ints:
        shifting.write_parts(shifted)
        return shifted

    def eliminate() -> Program:
        write_parts()
        elimination.add_pass()
        return build.program()

    evaluate = eliminate if summed.any() else shifting.add_maxima
    shifting.begin()
    start = evaluate()
    shifting.sweep(forward=True)
    shifting.sweep(forward=False)
    programs = start, evaluate(), None if summed.any() else eliminate()
    bound = elimination.tables.message[-1] if summed.any() else shifting.bound[0]
    return assemble(build, programs, bound, buckets, elimination.tables.table, write_parts)


class _Shifting:
    """A *link* joins a region to one of its separators."""

    def __init__(self, build: Builder, regions: Regions) -> None:
        self.build, self.regions = build, regions
        links, count = regions.links, len(regions.separators.start) - 1
        self.region, self.separator = links.owners, links.items  # [link]
        self.by_separator = group(self.separator, count)
        self.parts = build.scalars(-1 / np.arange(1, self.by_separator.lengths.max(initial=0) + 1))
        self.maxima, self.bound = build.scalars(np.zeros(np.sum(links.lengths == 0) + count)), build.scalars([0.0])
        self.base = build.factors if regions.factors is None else build.tables(regions.scopes)  # [region]
        self.sent = build.tables(regions.separators.take(self.separator))  # [link]
        self.total = build.tables(regions.separators)  # [separator]

    def begin(self) -> None:
        build = self.build
        if self.regions.factors is not None:
            build.contract(0, self.base, [(build.one, self.regions.factors)])
        build.contract(0, np.append(self.sent, self.total), [])
        build.next_phase()
        self._collect(self.separator, np.arange(len(self.sent)))
        self._add_up(np.arange(len(self.total)))
        build.next_phase()

    def sweep(self, forward: bool) -> None:
        """A region that the sweep has not yet touched has nothing new to collect."""
        build, links = self.build, self.regions.links
        before, after = links.positions > 0, links.positions < links.lengths[self.region] - 1
        before, after = (before, after) if forward else (after, before)
        when = np.arange(len(self.total)) if forward else np.arange(len(self.total))[::-1]
        self._collect(when[self.separator[before]], np.flatnonzero(before))
        self._add_up(when)
        takers, others = (np.bincount(self.separator[mask], minlength=len(when)) for mask in (after, before & ~after))
        onward, separator = np.flatnonzero(after), self.separator[after]
        minus_share = self.parts[np.maximum(takers, others)[separator] - 1]
        handed = [(build.one, self.sent[onward]), (minus_share, self.total[separator])]
        build.contract(when[separator], self.sent[onward], handed)
        build.next_phase()

    def add_maxima(self) -> Program:
        """Each linked region was last collected from, so its maximum is 0."""
        alone = np.flatnonzero(self.regions.links.lengths == 0)
        self.build.contract(0, self.maxima[: len(alone)], [(self.build.one, self.base[alone])])
        self.build.contract(0, self.maxima[len(alone) :], self._held())
        self.build.contract(0, self.bound, [(self.build.one, from_matrix(self.maxima[None]))])
        return self.build.program()

    def write_parts(self, targets: Ints) -> None:
        """The shifted regions, then what the separators hold."""
        build, links = self.build, self.regions.links
        sent = Ragged(links.start, self.sent)
        build.contract(0, targets[: len(self.base)], [(build.minus_one, sent), (build.one, self.base)])
        build.contract(0, targets[len(self.base) :], self._held())
        build.next_phase()

    def _held(self) -> list[Term]:
        """The old total counts only for its zeros, which a region's new message need not repeat."""
        return [(self.build.zero, self.total), (self.build.one, self.by_separator.mapped(self.sent))]

    def _add_up(self, when: Ints) -> None:
        self.build.contract(when, self.total, self._held())

    def _collect(self, when: Ints, links: Ints) -> None:
        siblings = self.regions.links.places.take(self.region[links])
        others = siblings.where(siblings.items != links[siblings.owners]).mapped(self.sent)
        terms: list[Term] = [(self.build.minus_one, others), (self.build.one, self.base[self.region[links]])]
        self.build.contract(when, self.sent[links], terms)
