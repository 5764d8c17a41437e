"""The Dirichlet family over finitely many outcomes, in NumPy and with the method names of `scipy.stats`."""
