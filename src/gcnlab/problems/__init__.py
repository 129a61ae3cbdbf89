"""The kinds of prediction problem, each in a folder of its own behind `problem.Problem`."""
