"""Fitting, cross-validation, grid search and active learning."""
