"""A file for each of the reader's questions. Sections word figures, and compute none."""
