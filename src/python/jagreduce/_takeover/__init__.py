"""What `jagreduce.awkward.enable()` puts into Awkward: whole operations, and kernels beneath
them."""
