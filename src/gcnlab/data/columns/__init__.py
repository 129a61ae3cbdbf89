"""Turning a table's columns into numbers."""

from gcnlab.data.columns.encoders import Encoders, fit_encoders
from gcnlab.data.columns.numbers import read_numbers
from gcnlab.data.columns.times import read_times

__all__ = ["Encoders", "fit_encoders", "read_numbers", "read_times"]
