"""Steps between the coding of the columns and a family. Each is learnt on training rows, and saved with the model."""

from leanfit.data.preprocessing.base import FittedStep, PreprocessingStep
from leanfit.data.preprocessing.components import PrincipalComponents, Projection
from leanfit.data.preprocessing.spectral import SpectralSteps, Treatment

STEPS: dict[type[PreprocessingStep], type[FittedStep]] = {PrincipalComponents: Projection, SpectralSteps: Treatment}
"""The only ones that a request or a model file can hold."""
