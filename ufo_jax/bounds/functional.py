"""The bounds as pure JAX functions, for use under the caller's own `jit`, `vmap` and `grad`."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ufo_jax.bounds import adjoint
from ufo_jax.bounds.elimination import Knobs, plan_with_knobs
from ufo_jax.bounds.lowering import Size, lower
from ufo_jax.bounds.methods import Method
from ufo_jax.bounds.plan import Pass, Plan
from ufo_jax.errors import InputError
from ufo_jax.model.model import MAX_LOG, Model
from ufo_jax.model.options import format_memory
from ufo_jax.notebook import html_table
from ufo_jax.ragged import Bools, Floats
from ufo_jax.structure.mini_buckets import partition
from ufo_jax.structure.pseudo_tree import PseudoTree

LogTables = ArrayLike | Sequence[ArrayLike]  # all entries end to end, or one array for each factor

_LOG_WEIGHT_RANGE = 8.0  # weights further apart than this would magnify rounding


class State(NamedTuple):
    bound: Array  # natural log; NaN if the tables were not valid
    arena: Array


class Parameters(NamedTuple):
    """Any finite values give a valid bound, so an optimiser needs no constraints."""

    shifts: Array  # [separator cell of each mini-bucket of a split bucket]; each bucket's mean is taken out
    log_weights: Array  # [mini-bucket]; each bucket's are normalised


class Scheme:
    """One method, planned for one set of scopes. Make it with `ufo_jax.plan`."""

    def __init__(
        self,
        model: Model,
        given: tuple[int, ...],
        tree: PseudoTree,
        summed: Bools,
        method: Method,
        decode: Callable[[Plan, Floats], dict[int, int]],
    ) -> None:
        """`model` may end in factors of ones, so the user's tables may have any of the `given` lengths."""
        self._model, self._given, self._tree, self._summed, self._method = model, given, tree, summed, method
        self._plan, self._decode = method.plan(model.scopes, tree, summed), decode
        self._codes: dict[Pass, Array] = {}

    @property
    def memory(self) -> int:
        """Bytes in a state."""
        return 8 * self._plan.cells

    @property
    def order(self) -> list[int]:
        """The elimination order."""
        return self._tree.order[:-1].tolist()

    @property
    def width(self) -> int:
        return self._tree.width

    def __repr__(self) -> str:
        return f"Scheme({self._method}, width={self.width}, memory={self.memory})"

    def _repr_html_(self) -> str:
        buckets = self._plan.buckets
        rows = {
            "method": self._method,
            "induced width": self.width,
            "i-bound": buckets.i_bound,
            "buckets split": f"{np.count_nonzero(buckets.parts > 1):,} of {len(buckets.parts) - 1:,}",
            "memory of a state": format_memory(self.memory),
        }
        return html_table("Plan", rows.items())

    def init(self, log_tables: LogTables) -> State:
        arena, valid = self._arena(self._plan, log_tables)
        return self._state(self._run(self._plan.start, arena), valid)

    def step(self, state: State) -> State:
        """One iteration. A method of one pass gives the state back."""
        return self._state(self._run(self._plan.step, self._checked(state)), ~jnp.isnan(state.bound))

    def parameters(self) -> Parameters:
        """No shifts and equal weights: where an optimiser can start."""
        _require_x64()
        knobs = self._knobs
        return Parameters(jnp.zeros(len(knobs.shift_group)), jnp.zeros(len(knobs.plan.buckets.variable)))

    def bound(self, log_tables: LogTables, parameters: Parameters, temperature: ArrayLike = 0.0) -> Array:
        """The weighted mini-bucket bound on the method's partition, under these shifts and weights.

        A positive temperature softens each maximum, which loosens an upper bound and makes it smooth.
        """
        knobs = self._knobs
        arena, valid = self._arena(knobs.plan, log_tables)
        shifts, log_weights = (_as_float64(part, "the parameters") for part in parameters)
        sums = jax.ops.segment_sum(shifts, knobs.shift_group, len(shifts))
        shifts -= sums[knobs.shift_group] / np.bincount(knobs.shift_group)[knobs.shift_group]
        weights = self._weights(log_weights, jnp.asarray(temperature))
        for address, values in ((knobs.shift_address, shifts), (knobs.weight_address, weights)):
            arena, valid = arena.at[address : address + len(values)].set(values), valid & _in_range(values)
        return jnp.where(valid, self._run(knobs.plan.start, arena)[knobs.plan.bound_address], jnp.nan)

    def decode(self, state: State) -> dict[int, int]:
        """An assignment of every variable. Not for use under `jit`."""
        return self._decode(self._plan, np.asarray(self._run(self._plan.finish, self._checked(state))))

    def reparameterised(self, state: State) -> Model:
        """The model after cost shifting, which scores every assignment as the original does. Not for `jit`."""
        if self._method.lower:
            raise InputError("a lower bound turns some entries into zeros, so it has no reparameterised model")
        export, arena = self._plan.export(), self._checked(state)
        return export.model(
            np.asarray(self._run(export.make, jnp.pad(arena, (0, export.make.size.cells - len(arena)))))
        )

    @functools.cached_property
    def _knobs(self) -> Knobs:
        return plan_with_knobs(partition(self._model.scopes, self._tree, self._method.limit()))

    def _weights(self, log_weights: Array, temperature: Array) -> Array:
        buckets = self._knobs.plan.buckets
        variable, summed = buckets.variable, np.append(self._summed, True)[buckets.variable]
        sizes = jnp.exp(jnp.clip(log_weights, -_LOG_WEIGHT_RANGE, _LOG_WEIGHT_RANGE)) / buckets.parts[variable]
        if self._method.lower:
            negative = jnp.where(buckets.leads, 0.0, -sizes)
            return negative + buckets.leads * (
                summed - jax.ops.segment_sum(negative, variable, len(buckets.parts))[variable]
            )
        warmth = jnp.where(temperature < 1e-6, 0.0, temperature)
        return (
            jnp.where(summed, 1.0, warmth) * sizes / jax.ops.segment_sum(sizes, variable, len(buckets.parts))[variable]
        )

    def _arena(self, plan: Plan, log_tables: LogTables) -> tuple[Array, Array]:
        _require_x64()
        parts = log_tables if isinstance(log_tables, Sequence) else [log_tables]
        entries = jnp.concatenate([jnp.zeros(0), *(_as_float64(part, "log tables").ravel() for part in parts)])
        if len(entries) not in self._given:
            raise InputError(f"the plan's scopes have {self._given[0]} entries, but the log tables have {len(entries)}")
        arena = jnp.zeros(plan.cells).at[: len(entries)].set(entries)
        arena = arena.at[plan.factor_cells : plan.given].set(plan.constants)
        return arena, _in_range(jnp.where(entries == -jnp.inf, 0.0, entries))

    def _checked(self, state: State) -> Array:
        _require_x64()
        if state.arena.shape != (self._plan.cells,):
            raise InputError("the state is not one of this plan's; a batch of states needs `jax.vmap`")
        return _as_float64(state.arena, "a state")

    def _state(self, arena: Array, valid: Array) -> State:
        return State(jnp.where(valid, arena[self._plan.bound_address], jnp.nan), arena)

    def _run(self, one: Pass | None, arena: Array) -> Array:
        if one and one not in self._codes:
            code = np.zeros(one.size.length, np.int32)
            lower(one.layout, one.program, one.size, code)
            with jax.ensure_compile_time_eval():
                self._codes[one] = jnp.asarray(code)
        return _run(one.size, self._codes[one], arena) if one else arena


@functools.partial(jax.jit, static_argnums=0)
def _run(size: Size, code: Array, arena: Array) -> Array:
    return adjoint.run(size, code, arena)


def _require_x64() -> None:
    if jax.dtypes.canonicalize_dtype(np.float64) != np.float64:
        raise InputError('bounds need float64: call jax.config.update("jax_enable_x64", True) first, outside any jit')


def _as_float64(values: ArrayLike, what: str) -> Array:
    array = jnp.asarray(values)
    if jnp.issubdtype(array.dtype, jnp.floating) and array.dtype != np.float64:
        raise InputError(f"{what} must be float64, not {array.dtype}: a bound on rounded values is not one on yours")
    return array.astype(np.float64)


def _in_range(values: Array) -> Array:
    return jnp.all(jnp.abs(values) <= MAX_LOG)
