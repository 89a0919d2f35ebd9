"""Training algorithms. Those that need SciPy or JAX are imported only when a family is fitted."""
