"""Run subjects side by side. Each has a process of its own, since a fake GitHub shares its process's GIL."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from threading import BrokenBarrierError

from tests.bench.rig import bench_world


def figures(subjects):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(subjects), context) as pool:
        barrier = manager.Barrier(len(subjects))
        for run in [pool.submit(_run, subject, barrier) for subject in subjects]:
            with suppress(BrokenBarrierError):  # the one that broke it has the error to show
                yield from run.result()


def _run(subject, barrier):
    try:
        with bench_world() as world:
            return list(subject(world, barrier.wait))
    except BaseException:
        barrier.abort()
        raise
