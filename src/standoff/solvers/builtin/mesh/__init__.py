"""The block hierarchy: its levels, their wall geometry, and where they are refined."""
