"""Collectors for Python programs.

`import commwatch.torch` watches a PyTorch job, and `commwatch.counters` publishes statistics.
"""
