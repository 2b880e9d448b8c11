"""Learning, evaluation, advice and checks from logs."""
