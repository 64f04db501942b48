"""What makes a pack checkable: its inputs, its manifest, its folder, `verify` and `diff`."""
