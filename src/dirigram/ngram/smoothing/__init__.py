"""Smoothing rules. Each divides counts into what an entry keeps and what its context gives to the shorter one."""
