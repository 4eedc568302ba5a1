"""The partition function, marginals, and the sums that score an assignment of a query."""
