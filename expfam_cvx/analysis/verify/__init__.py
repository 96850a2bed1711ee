"""Judge an answer that was found elsewhere."""

from expfam_cvx.analysis.verify.verdict import Verdict, verify

__all__ = ["Verdict", "verify"]
