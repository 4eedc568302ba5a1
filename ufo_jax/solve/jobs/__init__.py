"""Instances as files, their results as JSON lines, and batches of them."""
