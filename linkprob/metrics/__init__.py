"""Metrics of scores and labels. They know no model."""
