"""The chainladder package: a source of further methods, and the check on our own figures."""
