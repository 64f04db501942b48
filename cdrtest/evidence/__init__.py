"""The evidence pack: write one, check one, and set two side by side."""

from cdrtest.evidence.integrity.comparing import diff
from cdrtest.evidence.integrity.verifying import Verification, verify
from cdrtest.evidence.pack import write_pack

__all__ = ["Verification", "diff", "verify", "write_pack"]
