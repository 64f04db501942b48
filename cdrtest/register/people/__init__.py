"""People's judgements, their outcomes, and the large claims that they concern."""
