"""The drivers, against the real agent programs and the scripted one."""
