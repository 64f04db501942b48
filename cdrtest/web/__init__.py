"""The web service: pages and a JSON API on the same functions as the command line."""
