"""Records to triangles: the time axis, pairing, sums and copies."""
