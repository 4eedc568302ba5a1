"""Draws the README's picture: python -m experiments.picture docs/bounds.png"""

import sys

import ufo_jax as ufo
from ufo_jax import plots

if __name__ == "__main__":
    ufo.warmup()
    grid = ufo.generators.ising_grid(50, coupling=5, seed=1)
    ax = plots.bounds({name: ufo.mpe(grid, algorithm=name, time_limit=4) for name in ("auto", "aobb", "daoopt1")})
    ax.set_title("MPE of a 50 × 50 spin glass: upper and lower bounds", size="medium")
    ax.figure.savefig(sys.argv[1], dpi=100)
