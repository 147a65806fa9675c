"""Columns of Awkward and pandas: describing one to a call, and making one of its results.

Arrow's and Polars' columns need nothing here, because the library reads and writes their format.
"""
