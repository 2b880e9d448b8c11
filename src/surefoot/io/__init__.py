"""Files, data frames, Gymnasium and Minari."""
