"""One AND/OR branch and bound for several threads, and for workers elsewhere.

The threads share the arena and a frontier. Each runs some lane for a slice of work, reports, and splits that lane if
there are too few leaves for the others. The caller's thread can finish alone, so a lost worker loses only time.
"""

import math
import threading
from collections import deque
from dataclasses import dataclass

import numpy as np

from ufo_jax.ragged import Ints
from ufo_jax.search.driver import DepthFirst, Setting
from ufo_jax.search.frontier import Frontier, Node
from ufo_jax.search.subproblems import NOTHING, Lane, states_of, whole_problem
from ufo_jax.solve.budget import Budget
from ufo_jax.solve.parallel.dispatch import Dispatcher

_SLICE, _SLICES_AT_ONCE = 10**7, 3  # of work; and how many a helper does before the crew's other jobs
_BEFORE_HELPERS, _BEFORE_WORKERS = 10**7, 10**8  # the work that a search does before it calls them in
_MOST_CREDIT = 3 * 10**8  # for each helper
_MOST_LEVELS = 8  # split at one time
_LANE_BYTES, _LANE_BYTES_PER_ITEM = 4 * 10**6, 200  # at the least; and for each variable, literal and table
_PAUSE = 0.005  # seconds to wait for a leaf


@dataclass
class _Hand:
    lane: Lane | None = None
    leaf: Node | None = None  # that the lane is searching


class SplitSearch:
    """Serves in place of a `DepthFirst`. Its attributes change only in `advance`, so they agree with each other."""

    def __init__(self, setting: Setting, budget: Budget, lanes: int) -> None:
        self.setting, self._budget, self._helpers = setting, budget, lanes - 1
        self.finished, self.upper, self.value = False, math.inf, -math.inf
        self.nodes = self.stored = self.work = 0
        self._lane_setting = setting._replace(memory=setting.memory // lanes)
        self._frontier, self._changed = Frontier(whole_problem(setting), setting.slack), threading.Condition()
        self._hands = [_Hand() for _ in range(lanes)]
        self._paused, self._guess, self._shown = deque(self._hands), NOTHING, NOTHING
        self._called, self._running, self._credit = 0, 0, 0.0  # helpers may do as much work as the caller has done
        self._closed = self._out_of_memory = False
        self._dispatcher = budget.pool and Dispatcher(
            budget.pool, setting, self._frontier, self._changed, budget.stopped
        )

    def advance(self, work: int, floor: float) -> bool:
        """Like `DepthFirst.advance`. Only this thread's work counts."""
        frontier, target = self._frontier, self.work + work
        with self._changed:
            frontier.floor = max(floor, frontier.floor)
        while self.work < target and frontier.root.is_open and not self._out_of_memory:
            self._budget.crew.check()
            done = self._slice(min(_SLICE, target - self.work), owner=True)
            with self._changed:
                if done is None:
                    self._changed.wait(_PAUSE)
                self._add_work(int(_PAUSE * 1e9) if done is None else done)
        with self._changed:
            self.finished, root = not frontier.leaves(), frontier.root
            self.upper, self.value = root.upper, root.value
            self._shown = root.solution if self.finished or root.value > floor else self._guess
        lanes = [hand.lane for hand in self._hands if hand.lane]
        self.nodes = sum(lane.nodes for lane in lanes) + (self._dispatcher.nodes if self._dispatcher else 0)
        self.stored = sum(lane.stored for lane in lanes)
        return not self._out_of_memory

    def partial(self) -> Ints:
        return states_of(self.setting, self._shown)

    def close(self) -> None:
        """Helpers end after the slice in hand, and what workers are still doing is dropped."""
        self._closed = True
        if self._dispatcher:
            self._dispatcher.close()

    def _add_work(self, work: int) -> None:
        self.work += work
        self._credit = min(self._credit + work * self._helpers, _MOST_CREDIT * self._helpers)
        while self.work > _BEFORE_HELPERS and self._called < self._helpers:
            self._called += 1
            self._budget.crew.submit(self._help)
        if self._dispatcher and self.work > _BEFORE_WORKERS:
            self._dispatcher.start()

    def _help(self) -> None:
        for _ in range(_SLICES_AT_ONCE):
            wanted = self._credit > 0 and not (self._closed or self._budget.stopped())
            if not wanted or (done := self._slice(_SLICE, owner=False)) is None:
                break
            with self._changed:
                self._credit -= done
        else:
            return self._budget.crew.submit(self._help)
        with self._changed:
            self._called -= 1

    def _slice(self, work: int, *, owner: bool) -> int | None:
        """Returns the work done, or None if there was nothing to take."""
        with self._changed:
            if not (taken := self._take(owner)):
                return None
            hand, leaf, is_new = taken
            subproblem, threshold = leaf.subproblem, leaf.threshold
        lane = hand.lane = hand.lane or Lane(self._lane_setting)
        before = lane.work
        if is_new and subproblem:
            lane.open(subproblem)
        self._out_of_memory |= not lane.advance(work, threshold)
        outcome, guess = lane.outcome(), lane.guess()
        with self._changed:
            leaf.learn(outcome, final=lane.finished)
            self._guess = np.concatenate([guess, *leaf.beside])
            self._give_away(hand, lane, leaf)
            self._paused.append(hand)
            self._changed.notify_all()
        return lane.work - before + _SLICE // 100

    def _take(self, owner: bool) -> tuple[_Hand, Node, bool] | None:
        """A lane that has a leaf, or else a free leaf. The owner also takes those of workers, who may never answer."""
        leaves = self._frontier.leaves()
        for hand in self._paused:
            if hand.leaf and hand.leaf.subproblem:
                self._paused.remove(hand)
                return hand, hand.leaf, False
        in_hand = [hand.leaf for hand in self._hands]
        offered = [leaf for leaf in leaves if not leaf.takers or (owner and leaf not in in_hand)]
        if not offered or not self._paused:
            return None
        hand = max(self._paused, key=lambda hand: hand.lane is not None)
        self._paused.remove(hand)
        hand.leaf = leaf = min(offered, key=lambda leaf: (leaf.takers, leaf.early))
        leaf.takers += 1
        return hand, leaf, True

    def _give_away(self, hand: _Hand, lane: Lane, leaf: Node) -> None:
        """Splits until the free leaves would keep everyone else busy for a while."""
        others = self._helpers + (self._dispatcher.idle if self._dispatcher else 0)
        for _ in range(_MOST_LEVELS if self.work + _SLICE > _BEFORE_HELPERS and others else 0):
            free = [other.subproblem for other in self._frontier.leaves() if not (other.takers or other.early)]
            stock = sum(min(subproblem.size, _SLICE) for subproblem in free if subproblem)
            if stock >= _SLICE * others or not leaf.subproblem or not (level := lane.split()):
                return
            hand.leaf = leaf = leaf.split(level)
            leaf.takers = 1


Search = DepthFirst | SplitSearch


def depth_first(setting: Setting, budget: Budget) -> Search:
    """For as many threads as the budget has, and the cache's memory allows."""
    domains = setting.domains
    items = len(domains.variables) + len(domains.literals) + len(setting.lookups.buckets.items)
    each = _LANE_BYTES + _LANE_BYTES_PER_ITEM * items + 24 * len(domains.nogoods.items)
    lanes = max(1, min(1 + budget.crew.helpers, setting.memory // (2 * each)))
    return SplitSearch(setting, budget, lanes) if lanes > 1 or budget.pool else DepthFirst(setting)
