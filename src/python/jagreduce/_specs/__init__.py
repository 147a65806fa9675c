"""jagreduce.load: it compiles a user's spec, and keeps the result in the library's cache."""
