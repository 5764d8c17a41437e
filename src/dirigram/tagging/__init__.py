"""Part-of-speech tagging, and the emission model that the parser shares."""
