"""Kill the daemon at random moments while agents go from issue to clean-up, then check what was promised."""

import argparse
import random
import sys

from tests.chaos import audit
from tests.chaos.storm import Storm
from tests.world.world import World


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument(
        "--seed",
        type=int,
        default=random.randrange(10**6),
        help="fixes the pauses and the messages, though not how the machine schedules them",
    )
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--agents", type=int, default=20, help="how many are at work at once")
    options = parser.parse_args()
    print(f"Seed {options.seed}: {options.agents} agents at once, {options.kills} kills.", flush=True)
    with World() as world:
        storm = Storm(world, options.seed)
        storm.run(options.agents, options.kills)
        findings = list(audit.findings(storm))
        for claim, faults in findings:
            print(f"{'FAILED' if faults else 'ok':6} {claim}", *faults[:10], sep="\n       - ")
    sys.exit(any(faults for _, faults in findings))


if __name__ == "__main__":
    main()
