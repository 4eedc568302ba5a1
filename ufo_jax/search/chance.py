"""Random numbers for compiled loops."""

from ufo_jax.compiled import hot
from ufo_jax.ragged import Ints


@hot
def uniform(seed: Ints) -> float:
    """The next number of a linear congruential generator, whose state is `seed[0]`."""
    seed[0] = seed[0] * 0x5851F42D4C957F2D + 1
    return ((seed[0] >> 11 & 2**53 - 1) + 0.5) / 2**53
