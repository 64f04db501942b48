"""Chain ladder, Mack and Merz-Wüthrich on arrays. Triangles, or draws, are the last axis."""
