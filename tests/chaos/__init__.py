"""What must hold while the daemon is killed, and while the machine around it misbehaves."""
