"""Benchmarks of the real daemon and CLI on the test world: `python -m tests.bench [NAME...]`.

A subject is a module with a `figures(world)` that yields `Figure`s, and an entry in `__main__.SUBJECTS`.
One that mostly waits is in `__main__.WAITING`, and those run side by side, each in a process of its own. It
takes `(world, ready)`, and calls `ready()` after its set-up, which returns once the others have too.
"""
