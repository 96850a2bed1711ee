"""Where theta lives: a basis (explicit features or a Gram matrix) times a layout of the labels."""

from expfam_cvx.spaces.basis import Basis, Factor
from expfam_cvx.spaces.choice import training_space
from expfam_cvx.spaces.curvature import Curvature
from expfam_cvx.spaces.features import Features
from expfam_cvx.spaces.gram import Gram
from expfam_cvx.spaces.layout import CodedLayout, JointLayout, Layout
from expfam_cvx.spaces.space import Space, Whitened

__all__ = [
    "Basis",
    "CodedLayout",
    "Curvature",
    "Factor",
    "Features",
    "Gram",
    "JointLayout",
    "Layout",
    "Space",
    "Whitened",
    "training_space",
]
