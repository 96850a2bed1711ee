"""Do two solutions, of whatever objectives, decide alike?"""

from expfam_cvx.analysis.same_classifier.likeness import Likeness, same_classifier

__all__ = ["Likeness", "same_classifier"]
