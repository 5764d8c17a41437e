"""The default smoothing: Kneser-Ney with learned corrections."""
