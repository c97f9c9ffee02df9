"""Named measures to predictions."""
