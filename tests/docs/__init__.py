"""The parts of the docs that come from the code. `python -m tests.docs` rewrites them."""
