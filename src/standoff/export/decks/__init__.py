"""Input decks for structural solvers. `assembly.export_decks` is the entry point."""
