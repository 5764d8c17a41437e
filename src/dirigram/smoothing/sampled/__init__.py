"""The hierarchical Pitman-Yor language model (Teh, 2006), whose seating is inferred by Gibbs sampling."""
