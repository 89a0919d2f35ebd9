"""Kernels that every back end compiles.

Each is `kernel(item, lane, arguments)`, and all calls are independent.
"""
