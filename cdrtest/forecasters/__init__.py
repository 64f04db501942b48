"""Opening data in, a predictive distribution out. `protocol` has the contract."""
