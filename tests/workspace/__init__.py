"""Mirrors and worktrees, against real git and the fake GitHub."""
