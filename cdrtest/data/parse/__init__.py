"""Numbers, dates, labels and words as people write them."""
