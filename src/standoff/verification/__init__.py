"""Mesh convergence checks."""
