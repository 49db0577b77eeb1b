"""Tests, the world that they run in, the demo and the benchmarks."""
