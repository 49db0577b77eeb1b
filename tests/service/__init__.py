"""The service, the secrets, upgrades and the doctor."""
