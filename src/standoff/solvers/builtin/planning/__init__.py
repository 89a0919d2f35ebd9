"""Cell sizes, stages, end times and cost, decided with NumPy alone."""
