"""Threads, processes and executors, and one search shared among them."""
