"""Config and triangles in; cases, exclusions and verdicts out."""
