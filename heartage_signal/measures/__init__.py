"""One module per family of measures; `heartage_signal.catalog` registers them."""
