"""Child processes: short commands, and detached runs that outlive the daemon."""
