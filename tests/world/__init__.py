"""The world that the tests run in: a fake GitHub, a mock model, and the real daemon between them."""
