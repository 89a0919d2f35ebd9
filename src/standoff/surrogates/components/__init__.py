"""Network layers and basis functions that families and optimizers share. NumPy only."""
