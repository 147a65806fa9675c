"""The replacements that `jagreduce.awkward.enable()` installs in Awkward.

Some replace whole operations, such as ak.sum, and others the low-level kernels that Awkward's own
code calls.
"""
