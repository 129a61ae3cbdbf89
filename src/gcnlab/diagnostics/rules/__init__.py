"""Rules that turn measurements and training curves into causes and cures."""
