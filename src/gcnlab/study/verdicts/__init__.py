"""Whether a variant differs from its baseline by more than the noise of runs and of test items."""

from gcnlab.study.verdicts.judgement import Judgement, Verdict, judge
from gcnlab.study.verdicts.noise import Comparison

__all__ = ["Comparison", "Judgement", "Verdict", "judge"]
