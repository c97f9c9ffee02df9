"""The Bayesian heart-age model. It sees only named numbers."""
