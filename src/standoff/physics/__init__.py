"""Materials, empirical formulas, and load extraction from pressure histories."""
