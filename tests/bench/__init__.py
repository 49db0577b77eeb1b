"""Benchmarks of the real daemon and CLI on the test world: `python -m tests.bench [NAME...]`.

A subject is a module with a `figures(world)` that yields `Figure`s, and an entry in `__main__.SUBJECTS`.
"""
