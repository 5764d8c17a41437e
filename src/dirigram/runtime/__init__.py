"""What the rest needs from the machine: compiled code, threads, memory and signals."""
