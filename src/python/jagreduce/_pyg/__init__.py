"""The parts of jagreduce.pyg. They subclass PyG's public classes, and change nothing in PyG."""
