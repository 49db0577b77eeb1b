"""What clients and the daemon share. Cheap to import: every command pays for it."""
