"""GitHub's API: the client, its limits and the queries."""
