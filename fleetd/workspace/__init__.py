"""Git: mirrors, worktrees, publishing and clean-up."""
