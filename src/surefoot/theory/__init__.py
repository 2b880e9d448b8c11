"""The papers' hard instances, bounds and experiments."""
