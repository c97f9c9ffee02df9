"""A nested encoder of CT scans, supervised by their biomarkers. `design`, `grid` and `perturbations` need no torch."""
