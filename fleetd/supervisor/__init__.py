"""The tasks that join the parts: an owner per agent, the scheduler and the poller."""
