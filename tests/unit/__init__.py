"""The pure rules and the small parts, with no daemon."""
