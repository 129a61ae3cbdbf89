"""A trained model with its encoders: save, load, score."""

from gcnlab.predictor.predictor import Predictor, load_model

__all__ = ["Predictor", "load_model"]
