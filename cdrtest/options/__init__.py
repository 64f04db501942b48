"""Every option, declared once with its help. Nothing here imports numpy, so `--help` is quick."""
