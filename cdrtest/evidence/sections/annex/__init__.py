"""The technical annex, for the validator and the supervisor."""
