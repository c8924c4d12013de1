"""Measures Sennit beside other libraries and the machine's limits. scripts/compare runs it."""
