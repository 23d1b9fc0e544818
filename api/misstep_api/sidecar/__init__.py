"""The server's second process. Work sent there does not hold up requests, which share one interpreter.

The two exchange pickles over the child's standard input and output: first the environment, then pairs
of a number and a pickled task, answered in any order by the same number and a pickled outcome.
"""
