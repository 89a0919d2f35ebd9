"""One regression model per module. Register a new family in `standoff.surrogates.FAMILIES`."""
