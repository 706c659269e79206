"""Uncertainty beyond the variational factors: linear response, and Hamiltonian Monte Carlo."""
