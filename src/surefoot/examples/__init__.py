"""Small named models."""
