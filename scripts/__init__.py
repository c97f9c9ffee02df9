"""Scripts that rebuild every shipped parameter and sample record; see docs/development.md."""
