"""Tells from the journal alone what happened, and whether it followed the rules."""
