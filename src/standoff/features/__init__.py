"""From a scenario and a point to the inputs of a surrogate."""
