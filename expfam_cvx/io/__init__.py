"""Files in and out: data, tables and stored models."""
