"""The command line, cohorts, tables and reports: the only part that joins signal and model."""
