"""Speed and accuracy benchmarks; see docs/accuracy.md and docs/speed.md."""
