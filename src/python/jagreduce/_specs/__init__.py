"""jagreduce.load: it compiles a user's spec, and keeps the result in a cache on disk."""
