"""Steady traffic under random faults, judged by the same audit as the fault tests."""
