"""Measurements that the docs quote. `make bench` and `make reliability` run them."""
