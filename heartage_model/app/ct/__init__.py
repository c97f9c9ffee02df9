"""The CT commands and their Python calls."""
