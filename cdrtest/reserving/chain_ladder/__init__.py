"""The chain ladder: its fit, risk, simulation and assumptions."""
