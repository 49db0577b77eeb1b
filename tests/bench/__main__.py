"""Run the benchmarks, and print a Markdown table of each figure beside its floor."""

import argparse
import os
import platform
import re
import subprocess
from pathlib import Path

import psutil

from tests.bench import (
    backlog,
    footprint,
    history,
    issues,
    launch,
    message,
    news,
    output,
    polling,
    status,
    together,
)
from tests.bench.figure import HEADER
from tests.bench.rig import bench_world

SUBJECTS = {
    "launch": launch.figures,
    "launch-large": launch.large_figures,
    "output": output.figures,
    "message": message.figures,
    "footprint": footprint.figures,
    "status": status.figures,
    "history": history.figures,
    "issues": issues.figures,
}
WAITING = {
    "ci-failure": news.ci_figures,
    "review": news.review_figures,
    "15-prs": polling.few_figures,
    "no-prs": polling.no_pr_figures,
    "500-prs": polling.many_figures,
    "backlog": backlog.figures,
    "backlog-no-grace": backlog.no_grace_figures,
}


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    git = subprocess.check_output(["git", "version"], text=True).split()[2]
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.release()}, "
        f"Python {platform.python_version()}, git {git}; load {os.getloadavg()[0]:.1f} at the start."
    )


def figures(names):
    for name in names:
        if name in SUBJECTS:
            with bench_world() as world:
                yield from SUBJECTS[name](world)
    if waiting := [WAITING[name] for name in names if name in WAITING]:
        yield from together.figures(waiting)


def main():
    known = [*SUBJECTS, *WAITING]
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(known)}; by default, all")
    names = parser.parse_args().names or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(known)}")
    if platform.system() != "Linux":
        parser.error("the benchmarks run on Linux only")
    print(machine(), HEADER, sep="\n\n", flush=True)
    for figure in figures(names):
        print(figure.row(), flush=True)


if __name__ == "__main__":
    main()
