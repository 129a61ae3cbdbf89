"""Whether a variant differs from its baseline by more than the noise of runs and of test items."""

from gcnlab.study.verdicts.intervals import Verdict, verdict_of
from gcnlab.study.verdicts.judgement import Judge, Judgement
from gcnlab.study.verdicts.noise import Contrast, difference

__all__ = ["Contrast", "Judge", "Judgement", "Verdict", "difference", "verdict_of"]
