"""The report's sections. Each function takes a campaign's results and yields document blocks."""
