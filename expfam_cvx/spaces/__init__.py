"""Where theta lives: a basis (explicit features or a Gram matrix) times a layout of the labels."""

from expfam_cvx.spaces.basis import Basis, Factor
from expfam_cvx.spaces.choice import training_space
from expfam_cvx.spaces.coordinates import Coordinates
from expfam_cvx.spaces.curvature import Covariance, Curvature, Diagonal, Hessian
from expfam_cvx.spaces.features import Features
from expfam_cvx.spaces.gram import Gram
from expfam_cvx.spaces.layout import CodedLayout, JointLayout, Layout
from expfam_cvx.spaces.point import Point
from expfam_cvx.spaces.sample import Sample
from expfam_cvx.spaces.space import Space, Whitened
from expfam_cvx.spaces.sparse_features import SparseFeatures

__all__ = [
    "Basis",
    "CodedLayout",
    "Coordinates",
    "Covariance",
    "Curvature",
    "Diagonal",
    "Factor",
    "Features",
    "Gram",
    "Hessian",
    "JointLayout",
    "Layout",
    "Point",
    "Sample",
    "Space",
    "SparseFeatures",
    "Whitened",
    "training_space",
]
