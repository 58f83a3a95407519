"""Data sets: their files, their graphs at each resolution, and their splits."""
