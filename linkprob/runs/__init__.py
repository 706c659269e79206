"""Whole jobs that read inputs and write results: training, comparison, experiments, sweeps and prediction."""
