"""A fake GitHub on loopback: GraphQL run against the published schema, REST, git and LFS."""

from tests.world.github.fake import GitHub

__all__ = ["GitHub"]
