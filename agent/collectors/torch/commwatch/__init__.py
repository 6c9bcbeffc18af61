"""Collectors for Python programs. `import commwatch.torch` watches a PyTorch job."""
