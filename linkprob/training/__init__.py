"""Gradient descent and progress events."""
