"""Validated data with no algorithms: models, policies, criteria, logs, counts and errors."""
