"""An hourly rate limit."""

import time


class Budget:
    def __init__(self, resource, limit):
        self.resource = resource
        self.limit = limit
        self.used = 0
        self.reset = int(time.time()) + 3600

    @property
    def remaining(self):
        return max(self.limit - self.used, 0)

    def renew(self):
        if time.time() >= self.reset:
            self.used = 0
            self.reset = int(time.time()) + 3600

    def charge(self, call, points):
        """Make `points` the whole cost of a call."""
        self.used += points - call.cost
        call.cost = points

    def headers(self):
        names = ("limit", "remaining", "used", "reset", "resource")
        return {f"x-ratelimit-{name}": getattr(self, name) for name in names}
