"""The default MPE and marginal MAP solves: engines, and the race among them."""
