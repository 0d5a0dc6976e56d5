"""Decoding, frame timestamps and the browser proxy."""
