"""Settings, profiles and templates, typed and checked."""
