"""The real daemon, driven over its socket."""
