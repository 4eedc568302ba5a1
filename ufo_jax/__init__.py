"""MPE, marginal MAP, the partition function and marginals of discrete graphical models, with proved bounds.

Names are imported when first used, so `import ufo_jax` loads neither NumPy, Numba nor JAX.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ufo_jax.bounds.methods import FGLP as FGLP
    from ufo_jax.bounds.methods import JGLP as JGLP
    from ufo_jax.bounds.methods import MBE as MBE
    from ufo_jax.bounds.methods import MBEMM as MBEMM
    from ufo_jax.bounds.methods import WMB as WMB
    from ufo_jax.bounds.methods import WMBJG as WMBJG
    from ufo_jax.bounds.methods import WMBLower as WMBLower
    from ufo_jax.errors import InputError as InputError
    from ufo_jax.errors import InputWarning as InputWarning
    from ufo_jax.errors import LimitError as LimitError
    from ufo_jax.formats.adapters import from_pgmpy as from_pgmpy
    from ufo_jax.formats.adapters import from_pyagrum as from_pyagrum
    from ufo_jax.formats.models import read as read
    from ufo_jax.formats.models import write_uai as write_uai
    from ufo_jax.formats.observations import read_evidence as read_evidence
    from ufo_jax.formats.observations import read_order as read_order
    from ufo_jax.formats.observations import read_query as read_query
    from ufo_jax.formats.results import read_assignment as read_assignment
    from ufo_jax.model import generators as generators
    from ufo_jax.model.model import Model as Model
    from ufo_jax.model.observations import with_evidence as with_evidence
    from ufo_jax.solve.algorithms import AOBB as AOBB
    from ufo_jax.solve.algorithms import AOBF as AOBF
    from ufo_jax.solve.algorithms import BE as BE
    from ufo_jax.solve.algorithms import BRAOBB as BRAOBB
    from ufo_jax.solve.algorithms import GLS as GLS
    from ufo_jax.solve.algorithms import LDS as LDS
    from ufo_jax.solve.algorithms import MILP as MILP
    from ufo_jax.solve.algorithms import RBFAOO as RBFAOO
    from ufo_jax.solve.algorithms import Auto as Auto
    from ufo_jax.solve.algorithms import Daoopt as Daoopt
    from ufo_jax.solve.algorithms import Hybrid as Hybrid
    from ufo_jax.solve.algorithms import Weighted as Weighted
    from ufo_jax.solve.bound_batches import Batch as Batch
    from ufo_jax.solve.bound_batches import bound_batch as bound_batch
    from ufo_jax.solve.bound_batches import bound_many as bound_many
    from ufo_jax.solve.bounding import BoundResult as BoundResult
    from ufo_jax.solve.bounding import bound as bound
    from ufo_jax.solve.cases import Cases as Cases
    from ufo_jax.solve.cases import solve_cases as solve_cases
    from ufo_jax.solve.heuristics import Heuristic as Heuristic
    from ufo_jax.solve.inference import log_partition as log_partition
    from ufo_jax.solve.inference import marginals as marginals
    from ufo_jax.solve.inference import score as score
    from ufo_jax.solve.info import Info as Info
    from ufo_jax.solve.info import info as info
    from ufo_jax.solve.integer_program import write_milp as write_milp
    from ufo_jax.solve.jobs.instances import Instance as Instance
    from ufo_jax.solve.jobs.many import solve_many as solve_many
    from ufo_jax.solve.maxima import marginal_map as marginal_map
    from ufo_jax.solve.maxima import mpe as mpe
    from ufo_jax.solve.maxima import threshold as threshold
    from ufo_jax.solve.planning import plan as plan
    from ufo_jax.solve.result import Interval as Interval
    from ufo_jax.solve.result import Result as Result
    from ufo_jax.solve.result import Solution as Solution
    from ufo_jax.solve.result import TracePoint as TracePoint
    from ufo_jax.solve.spaces import AOMDD as AOMDD
    from ufo_jax.solve.spaces import SumProduct as SumProduct
    from ufo_jax.solve.spaces import compile_aomdd as compile_aomdd
    from ufo_jax.solve.spaces import sum_product as sum_product
    from ufo_jax.solve.threshold import Threshold as Threshold
    from ufo_jax.solve.underflow import PaperUnderflow as PaperUnderflow
    from ufo_jax.solve.warmup import warmup as warmup

__version__ = "0.1.0"

_EXPORTS = {
    "bounds.methods": ["FGLP", "JGLP", "MBE", "MBEMM", "WMB", "WMBJG", "WMBLower"],
    "errors": ["InputError", "InputWarning", "LimitError"],
    "formats.adapters": ["from_pgmpy", "from_pyagrum"],
    "formats.models": ["read", "write_uai"],
    "formats.observations": ["read_evidence", "read_order", "read_query"],
    "formats.results": ["read_assignment"],
    "model.generators": ["generators"],
    "model.model": ["Model"],
    "model.observations": ["with_evidence"],
    "solve.algorithms": [
        "AOBB",
        "AOBF",
        "BE",
        "BRAOBB",
        "GLS",
        "LDS",
        "MILP",
        "RBFAOO",
        "Auto",
        "Daoopt",
        "Hybrid",
        "Weighted",
    ],
    "solve.bound_batches": ["Batch", "bound_batch", "bound_many"],
    "solve.bounding": ["BoundResult", "bound"],
    "solve.cases": ["Cases", "solve_cases"],
    "solve.heuristics": ["Heuristic"],
    "solve.inference": ["log_partition", "marginals", "score"],
    "solve.info": ["Info", "info"],
    "solve.jobs.instances": ["Instance"],
    "solve.integer_program": ["write_milp"],
    "solve.jobs.many": ["solve_many"],
    "solve.planning": ["plan"],
    "solve.result": ["Interval", "Result", "Solution", "TracePoint"],
    "solve.spaces": ["AOMDD", "SumProduct", "compile_aomdd", "sum_product"],
    "solve.maxima": ["marginal_map", "mpe", "threshold"],
    "solve.threshold": ["Threshold"],
    "solve.underflow": ["PaperUnderflow"],
    "solve.warmup": ["warmup"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name == "plots":  # left out of `__all__`, as it needs an extra
        return importlib.import_module("ufo_jax.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'ufo_jax' has no attribute {name!r}")
    module = importlib.import_module(f"ufo_jax.{_HOMES[name]}")
    return getattr(module, name, module)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
