"""The socket server, and a handler per method."""
